"""Where decisions go: standard output, Prometheus and OpenTelemetry."""
