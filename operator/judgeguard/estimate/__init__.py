"""What policies will cost, before they are applied."""
