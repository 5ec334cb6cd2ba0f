"""Where a body lives, and what it is paid for."""
