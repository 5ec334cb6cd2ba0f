"""Driving RL: train a policy on routes, and score it beside two rule-based drivers."""
