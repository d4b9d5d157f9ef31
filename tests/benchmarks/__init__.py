"""Metriscope beside its peers, and each feature at two sizes. See docs/benchmarks.md."""
