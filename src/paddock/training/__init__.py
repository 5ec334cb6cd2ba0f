"""What every study that iterates shares: the loop, checkpoints, logger and evaluator."""
