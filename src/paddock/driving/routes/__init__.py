"""Routes: read, planned or generated, and matched to the lanes of a town."""
