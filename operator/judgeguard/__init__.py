"""Judgeguard: LLM-as-judge guardrails as versioned Kubernetes resources."""

__version__ = "0.2.0"
