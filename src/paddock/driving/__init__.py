"""The driving study. Importing it registers the embedded simulator with Gymnasium."""

import gymnasium

gymnasium.register(
    "paddock/Driving-v0",
    entry_point="paddock.driving.env:DrivingEnv",
    vector_entry_point="paddock.driving.env:DrivingVectorEnv",
)
