"""The user's own programs as an experiment, under paddock's supervisor."""
