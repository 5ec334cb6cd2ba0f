"""The leaderboard's scenarios: read or generated, and turned into scripts along a route."""
