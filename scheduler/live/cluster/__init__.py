"""Several workers that share one crawl and one budget through PostgreSQL."""
