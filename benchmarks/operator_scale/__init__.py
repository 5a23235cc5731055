"""The operator at scale, on a real API server. docs/reference/figures.md has the method."""
