"""The scenario runner: it plays scripts, and keeps the leaderboard's traffic around the ego."""
