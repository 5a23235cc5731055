"""Manifests from other products' guardrails."""
