"""The plain types that every stage speaks, and the formula reader."""
