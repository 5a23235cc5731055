"""One module for each API or format. Each reads into the neutral conversation, and words refusals as its API does."""
