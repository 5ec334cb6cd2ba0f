"""Settings, step folders, seeds, checkpoints and manifests: what every study shares."""
