"""What pods send to the operator: sidecars their usage, evaluation Jobs their results. Any replica may be called."""
