"""Rows in; freshness estimates and A/B verdicts out."""
