"""`tune --screen`: fits a screen to a policy's cases, and keeps it only if it earns its place."""
