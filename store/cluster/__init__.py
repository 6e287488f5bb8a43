"""How workers share a crawl through PostgreSQL."""
