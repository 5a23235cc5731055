"""What follows from several resources together: which judge is allowed, which gates apply, what has changed."""
