"""From a JudgeBinding's candidates, through its gates, to its pods."""
