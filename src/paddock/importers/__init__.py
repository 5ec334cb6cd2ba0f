"""Translate the flags of other projects' launch scripts into experiment files."""
