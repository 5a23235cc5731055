"""Finds entities, words and patterns in a text or a stream, in linear time. No I/O, and no model."""
