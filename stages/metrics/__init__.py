"""The numbers and tables that a study reports."""
