"""The web server: its pages, the HTTP API, /healthz and /metrics."""
