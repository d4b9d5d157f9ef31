"""Exact algebra on formulas, within a budget of work."""
