"""Labelled cases: where they are kept, and how their files are read."""
