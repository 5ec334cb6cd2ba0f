"""Searches over networks, behind one ask-and-tell interface."""
