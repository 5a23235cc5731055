apiVersion: v2
name: judgeguard
description: "LLM-as-judge guardrails: versioned, evaluated, enforced and metered."
type: application
version: 0.2.0
appVersion: 0.2.0
# Native sidecars and ValidatingAdmissionPolicy.
kubeVersion: ">=1.30.0-0"
