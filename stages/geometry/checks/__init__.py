"""Checks of the input that need numbers. Each raises InputError."""
