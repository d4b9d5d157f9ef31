"""The formula reader: text as people write it, to SymPy, without running any of it."""
