"""Geodesic spheres: their fronts, their measures and where they stop being spheres."""
