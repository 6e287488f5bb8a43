"""The database of a crawl. Internal: the public API is in `scheduler`."""
