"""Formulas rewritten, with the same values, so that floating point can evaluate them anywhere."""
