"""Change control: what approve, promote, rollback, history, diff, status and report do."""
