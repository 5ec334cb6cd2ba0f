"""The studies. Each has its settings, a plan of steps, the steps' work, and a `Study`."""
