"""Bodies evolve, and each learns to move, after DERL (Gupta et al. 2021)."""
