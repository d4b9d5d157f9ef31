"""HDF5 artifacts, cache keys, and the publisher that writes every output."""
