"""Every route of the API."""

from aiohttp import web

from scheduler.views.dashboard.api import reading
from scheduler.views.dashboard.site import Site

ENDPOINTS = (
    *reading.ENDPOINTS,
)  # fmt: skip


def add_api(router: web.UrlDispatcher, site: Site) -> None:
    for endpoint in ENDPOINTS:
        add = router.add_get if endpoint.method == "GET" else router.add_post
        add(endpoint.path, endpoint.handler(site))
