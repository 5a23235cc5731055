"""Change control: what approve, promote, rollback, history and diff do."""
