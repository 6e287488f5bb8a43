"""The readers of users' files, and of sitemaps and feeds."""
