"""Bytes to a conversation, and refusals back to bytes. It does no I/O."""
