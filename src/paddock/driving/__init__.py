"""The driving study. Importing it registers the simulator with Gymnasium."""
