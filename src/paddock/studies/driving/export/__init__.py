"""A driving policy as an agent of the CARLA leaderboard."""
