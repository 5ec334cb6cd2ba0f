"""Pictures and films, drawn without OpenGL."""
