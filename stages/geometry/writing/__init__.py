"""Results as plain text and as LaTeX."""
