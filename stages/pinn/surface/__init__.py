"""The network that learns a minimal surface."""
