"""Networks that act side by side: a whole chunk of a population in one call."""
