"""Following a crawl's sitemaps, feeds and sites while it runs."""
