"""The blocks that users write inside a resource's spec."""
