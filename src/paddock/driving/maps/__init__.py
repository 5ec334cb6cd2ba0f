"""Towns: OpenDRIVE files in, arrays of lanes out."""
