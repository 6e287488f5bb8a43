"""What a running crawl loads and writes."""
