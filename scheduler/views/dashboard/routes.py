"""The routes that people use. Every view runs in a thread, so a slow one holds up no other."""

import asyncio
from collections.abc import Callable, Mapping

from aiohttp import web
from aiohttp.typedefs import Handler

from scheduler.views.dashboard import listings, page
from scheduler.views.dashboard.exchange import html_reply, require_text
from scheduler.views.dashboard.site import Site
from scheduler.views.rendering import asset

Query = Mapping[str, str]

_ASSETS = {"style.css": "text/css", "live.js": "text/javascript"}
_HEADLINES = {
    400: "That cannot be shown.",
    403: "That is not allowed.",
    404: "There is nothing here.",
    413: "That is too large.",
    503: "The database cannot be read.",
}


def add_routes(router: web.UrlDispatcher, site: Site) -> None:
    views: dict[str, Callable[[Site, Query], str]] = {
        "/": listings.overview_page,
        "/charts/{name}": listings.chart,
        "/pages": listings.pages,
        "/page": page.page,
        "/hosts": listings.hosts,
        "/changes": listings.changes,
        "/experiments": listings.experiments,
    }
    for path, view in views.items():
        router.add_get(path, _html(site, view))
    router.add_get("/static/{name}", _static)


def error_page(site: Site, request: web.Request, status: int, detail: str) -> str:
    return site.message(_HEADLINES.get(status, "Something went wrong."), detail)


def _html(site: Site, view: Callable[[Site, Query], str]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        query = {**request.query, **request.match_info}
        require_text(query.values(), "the address")
        return html_reply(await asyncio.to_thread(view, site, query))

    return handle


async def _static(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    if name not in _ASSETS:
        raise web.HTTPNotFound
    return web.Response(text=asset(name), content_type=_ASSETS[name])
