"""Visits that other crawlers make, on tickets."""
