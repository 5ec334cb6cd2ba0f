"""The step store: keys, recorded dependencies, locks, publishing and the manifest."""
