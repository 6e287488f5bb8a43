"""Commands that read a crawl. They work during a run, and never create a database."""
