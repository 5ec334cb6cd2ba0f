"""The embedded simulator: batches of worlds, stepped by numba kernels."""
