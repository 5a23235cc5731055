"""Reads users' manifests, and resolves them with no cluster."""
