"""The driving task. It reads poses and light states, and so suits any simulator."""
