"""Every route of the API."""

from typing import Any

from aiohttp import web

from scheduler.views.dashboard.api import frontier, reading, writing
from scheduler.views.dashboard.api.endpoint import Endpoint
from scheduler.views.dashboard.api.openapi import document
from scheduler.views.dashboard.site import Site


def openapi(site: Site, asked: reading.Anything) -> dict[str, Any]:
    """This document."""
    return document(ENDPOINTS)


ENDPOINTS: tuple[Endpoint, ...] = (
    *reading.ENDPOINTS,
    *frontier.ENDPOINTS,
    *writing.ENDPOINTS,
    Endpoint("GET", "/api/openapi.json", openapi),
)


def add_api(router: web.UrlDispatcher, site: Site) -> None:
    for endpoint in ENDPOINTS:
        add = router.add_get if endpoint.method == "GET" else router.add_post
        add(endpoint.path, endpoint.handler(site))
