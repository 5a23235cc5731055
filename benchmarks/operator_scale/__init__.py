"""The operator at scale, on a real API server. docs/design/scale.md has the method and the figures."""
