"""One call, from the agent's request to its reply."""
