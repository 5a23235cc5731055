"""From a decision record back to its revision, and to a judge again."""
