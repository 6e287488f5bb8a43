"""A crawl in formats for other programs: CSV, WARC and traces."""
