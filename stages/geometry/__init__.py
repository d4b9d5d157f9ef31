"""Symbolic geometry, and the checks that a problem makes sense."""
