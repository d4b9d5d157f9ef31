"""Minimal surfaces by Newton's method on splines."""
