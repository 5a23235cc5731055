"""What a sidecar has spent and may spend, and its reports to the operator."""
