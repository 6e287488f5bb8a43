"""One HTTP exchange, robots.txt, fingerprints and the readers of users' files."""
