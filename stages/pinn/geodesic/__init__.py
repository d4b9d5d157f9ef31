"""The network that learns a geodesic."""
