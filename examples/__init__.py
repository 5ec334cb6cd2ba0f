"""Code of one's own, as settings name it: `examples.td3:TD3`."""
