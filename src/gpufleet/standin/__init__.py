"""Stand-ins for hardware, for the drill and the tests. Python 3.9 and the standard library only."""
