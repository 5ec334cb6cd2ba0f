"""Starts, watches and ends processes. Knows nothing of learning."""
