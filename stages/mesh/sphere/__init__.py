"""Meshes of geodesic spheres, their balls, and the surface that a circle lies on."""
