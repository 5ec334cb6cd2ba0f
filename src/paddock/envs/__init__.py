"""A Gymnasium vector environment over chunks of worlds, in this process or in workers."""
