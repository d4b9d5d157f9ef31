"""Geodesics by Runge–Kutta: one curve, a batch of rays, or between two points."""
