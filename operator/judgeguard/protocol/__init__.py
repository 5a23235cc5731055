"""What passes between processes: sidecar configuration, usage reports, decision records and results."""
