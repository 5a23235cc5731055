"""Moves policies from one judge to another: compares the two on each policy's cases, and makes the edits."""
