"""Certify a distribution over policies, after Veer and Majumdar (CoRL 2020)."""
