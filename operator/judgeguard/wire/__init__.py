"""One module for each wire format. Each translates to the neutral conversation, and words refusals as its API does."""
