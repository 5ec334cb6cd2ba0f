"""Settings: composing them with Hydra, validating them, and expanding sweeps and suites."""
