"""`replays.html`: drives that a browser plays on the map, from one file that needs no other."""
