"""What several stages need: compiled formulas, sampling and boundary data."""
