"""The classical solvers."""
