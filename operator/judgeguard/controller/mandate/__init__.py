"""Reconciles a JudgeMandate: its gates, passed once, and the count of where it is enforced."""
