"""Fetching through Chromium, for pages that scripts build."""
