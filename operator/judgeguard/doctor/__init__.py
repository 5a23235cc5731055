"""What is wrong with an installation, or why a pod is not guarded or not ready, and the fix. It changes nothing."""
