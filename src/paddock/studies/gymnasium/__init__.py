"""Any Gymnasium environment as a study: train on it, and score the policy on fresh episodes."""
