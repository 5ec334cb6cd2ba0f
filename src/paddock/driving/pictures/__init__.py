"""Towns and drives seen from above, drawn with Pillow: no display or GPU is needed."""
