"""From a JudgePolicy to an evaluated revision."""
