"""A vector observation that reaches far enough, and shows enough, for every scenario."""
