"""The jobs of each kind of study."""
