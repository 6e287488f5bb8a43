"""One visit: take a permit, fetch, judge, record."""
