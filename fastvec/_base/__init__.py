"""Plumbing that knows nothing of words or vectors. Every other folder may use it."""
