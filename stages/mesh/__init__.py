"""Meshes with fields, and their VTK files."""
