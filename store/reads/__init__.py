"""Queries for those who look at the ordinary crawl. None holds a transaction open between calls,
so a slow reader never keeps SQLite from emptying its log."""
