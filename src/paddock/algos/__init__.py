"""Learners and their networks. They know Gymnasium spaces, and no simulator."""
