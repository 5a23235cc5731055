"""What the operator writes in a resource's status."""
