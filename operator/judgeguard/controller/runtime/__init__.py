"""What every reconciler stands on: watches, the store, the queue and the loop."""
