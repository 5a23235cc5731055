"""When a judge is called again, and when it is left alone."""
