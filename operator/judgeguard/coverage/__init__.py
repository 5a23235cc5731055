"""What is guarded, and what should be and is not. Pure functions, for the command `coverage` and for metrics."""
