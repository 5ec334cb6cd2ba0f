"""From a target to the steps that it needs, and their state in the store."""
