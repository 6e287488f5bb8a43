"""The HTTP API. Each route is declared once, and its checks and its OpenAPI entry follow."""
