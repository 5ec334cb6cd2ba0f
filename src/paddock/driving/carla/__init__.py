"""CARLA as the driving task's simulator."""
