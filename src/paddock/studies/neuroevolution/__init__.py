"""Evolve a policy without gradients, as `run_es.py` of simple-es and pyNeat does."""
