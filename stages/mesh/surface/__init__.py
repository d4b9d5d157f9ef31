"""Graphs, volumes and slices of a minimal surface."""
