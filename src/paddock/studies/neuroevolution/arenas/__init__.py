"""Episodes that run side by side, each a function of its seed and its actions."""
