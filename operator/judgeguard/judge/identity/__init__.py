"""Workload identity: one module for each cloud, behind `Signer`."""
