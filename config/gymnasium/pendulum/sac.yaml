# The study's settings will do.
