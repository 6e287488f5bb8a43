"""The HTML report, the dashboard and metrics."""
