"""Collect driving data with cameras, and learn from it: cloning, DART, DAgger and DA-RB."""
