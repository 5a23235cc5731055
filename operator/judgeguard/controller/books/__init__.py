"""The leader's books: reports into the journal, and from there into JudgeLedgers and the summaries in status."""
