"""Worlds whose truth is known: the simulator and the mock web server."""
