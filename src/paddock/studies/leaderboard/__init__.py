"""Score any agent with the CARLA leaderboard's own evaluator."""
