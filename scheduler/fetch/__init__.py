"""Transports, which turn a request into a reply, and robots.txt."""
