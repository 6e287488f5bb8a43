"""The routes that people use. Every view runs in a thread, so a slow one holds up no other."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from scheduler.views.dashboard import listings, overview, page
from scheduler.views.dashboard.exchange import html_reply, read_form, require_text, way_to_root
from scheduler.views.dashboard.forms import adding, ignoring, selected
from scheduler.views.dashboard.forms.outcome import Form, FormOutcome
from scheduler.views.dashboard.query import Query
from scheduler.views.dashboard.site import Site
from scheduler.views.rendering import asset

View = Callable[[Site, Query], str]
FormAction = Callable[[Site, Form], Awaitable[FormOutcome]]

_VIEWS: dict[str, View] = {
    "/": overview.overview,
    "/charts/{name}": overview.chart,
    "/experiments": overview.experiments,
    "/pages": listings.pages,
    "/changes": listings.changes,
    "/hosts": listings.hosts,
    "/sources": listings.sources,
    "/rules": listings.rules,
    "/page": page.page,
    "/markdown": page.markdown,
}
_FORMS: dict[str, View] = {"/add": adding.add_page, "/ignore": ignoring.ignore_page}
_ACTIONS: dict[str, FormAction] = {
    "add": adding.add,
    "preview": adding.preview,
    "unfollow": adding.unfollow,
    "check": selected.check,
    "pause": selected.pause,
    "resume": selected.resume,
    "remove": selected.remove,
    "ignore": ignoring.ignore,
    "delete-rule": ignoring.delete,
}
_ASSETS = {"style.css": "text/css", "live.js": "text/javascript", "controls.js": "text/javascript"}
_HEADLINES = {
    400: "That cannot be shown.",
    403: "That is not allowed.",
    404: "There is nothing here.",
    413: "That is too large.",
    503: "The database cannot be read.",
}


def add_routes(router: web.UrlDispatcher, site: Site) -> None:
    for path, view in (_VIEWS | (_FORMS if site.writable else {})).items():
        router.add_get(path, _html(site, view))
    for name, action in _ACTIONS.items():
        router.add_post(f"/do/{name}", _acting(site, action))
    router.add_get("/static/{name}", _static)


def error_page(site: Site, request: web.Request, status: int, detail: str) -> str:
    headline = _HEADLINES.get(status, "Something went wrong.")
    if status == 400 and request.method == "POST":
        headline = "That did not work."
    return site.message(headline, detail, way_to_root(request))


def _acting(site: Site, action: FormAction) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        outcome = await action(site, await read_form(request))
        root = way_to_root(request)
        return html_reply(site.message(outcome.headline, outcome.detail, root, outcome=outcome))

    return handle


def _html(site: Site, view: View) -> Handler:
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
