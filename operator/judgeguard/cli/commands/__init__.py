"""The commands. Those that import the same things share a module."""
