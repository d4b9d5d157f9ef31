"""Deciding which jobs must run, and running them."""
