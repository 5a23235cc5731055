"""What a guarded pod gets, as pure functions of the pod and its binding."""
