"""Cameras on the ego: what they are, and how the embedded simulator draws their images."""
