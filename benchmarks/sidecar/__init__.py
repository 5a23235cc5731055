"""What the sidecar costs, beside a bare relay and LiteLLM. docs/reference/figures.md has the method."""
