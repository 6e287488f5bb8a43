"""Keep a folder of files in step with the crawl."""
