"""The read-only web server: its pages, /api/status, /healthz and /metrics."""
