"""Routes, headers and errors. Every view runs in a thread, so a slow one holds up no other."""

import asyncio
import json
import logging
import signal
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from scheduler.errors import InputError
from scheduler.results.errors import StoreError
from scheduler.results.status import check_running
from scheduler.views.dashboard import listings, page
from scheduler.views.dashboard.listening import is_allowed
from scheduler.views.dashboard.metrics import exposition
from scheduler.views.dashboard.site import NotFoundError, Site
from scheduler.views.rendering import asset

Query = Mapping[str, str]

REFRESH = 5.0  # seconds

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Server": "recrawl",
}
_ASSETS = {"style.css": "text/css", "live.js": "text/javascript"}
_FOR_PROGRAMS = ("/api/", "/healthz", "/metrics")
_LONGEST_LINE = 65536  # a page's URL, quoted once more, is part of the request line

log = logging.getLogger("recrawl")


def serve(target: str, listener: socket.socket, names: frozenset[str], config: str | None) -> None:
    """Answer until SIGINT or SIGTERM."""
    # Otherwise each malformed request would print a traceback among the crawl's log lines.
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)
    with Site(target, config, REFRESH) as site:
        site.warm_up()
        asyncio.run(_until_signalled(make_app(site, names), listener))


async def _until_signalled(app: web.Application, listener: socket.socket) -> None:
    # Not web.run_app, which fails if a signal comes twice, as it does under `timeout`.
    signalled = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):  # on Windows, where Ctrl-C interrupts
            asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await signalled.wait()
    finally:
        await runner.cleanup()


def make_app(site: Site, names: frozenset[str]) -> web.Application:
    app = web.Application(
        middlewares=[_host_check(names), _errors(site)],
        handler_args={"max_line_size": _LONGEST_LINE},
    )
    app.on_response_prepare.append(_add_headers)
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
        app.router.add_get(path, _html(site, view))

    async def status(request: web.Request) -> web.Response:
        found = await asyncio.to_thread(site.status, listings.since_of(request.query))
        return _json(found)

    async def metrics(request: web.Request) -> web.Response:
        found = await asyncio.to_thread(site.status, None)
        body, content_type = exposition(found, request.headers.get("Accept", ""))
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def health(_: web.Request) -> web.Response:
        return _json(
            {"ok": True, "running": await asyncio.to_thread(lambda: check_running(site.db))}
        )

    app.router.add_get("/api/status", status)
    app.router.add_get("/metrics", metrics)
    app.router.add_get("/healthz", health)
    app.router.add_get("/static/{name}", _static)
    return app


def _html(site: Site, view: Callable[[Site, Query], str]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        query = {**request.query, **request.match_info}
        if any("\0" in value or not _is_text(value) for value in query.values()):
            raise InputError("the address holds something that is not text; remove it")
        return _page(await asyncio.to_thread(view, site, query))

    return handle


async def _static(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    if name not in _ASSETS:
        raise web.HTTPNotFound
    return web.Response(text=asset(name), content_type=_ASSETS[name])


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _host_check(names: frozenset[str]) -> Any:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not is_allowed(request.headers.get("Host", ""), names):
            raise web.HTTPForbidden(
                text="The dashboard does not answer to that name. "
                "Use its IP address, or start it with --allow-host NAME.\n"
            )
        return await handler(request)

    return check


def _errors(site: Site) -> Any:
    @web.middleware
    async def explain(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except web.HTTPNotFound:
            status, headline, detail = 404, "There is nothing here.", "Check the address."
        except web.HTTPException:
            raise
        except NotFoundError as error:
            status, headline, detail = 404, "There is nothing here.", str(error)
        except InputError as error:
            status, headline, detail = 400, "That cannot be shown.", str(error)
        except StoreError as error:
            status, headline, detail = 503, "The database cannot be read.", str(error)
        except Exception as error:
            detail = f"unexpected {type(error).__name__}: {error}"
            log.error("the dashboard could not show %s: %s", request.path, detail)
            status, headline = 500, "Something went wrong."
        if request.path.startswith(_FOR_PROGRAMS):
            return _json({"error": detail}, status)
        return _page(site.message(headline, detail), status)

    return explain


def _is_text(value: str) -> bool:
    return value.encode(errors="replace").decode() == value


def _page(html: str, status: int = 200) -> web.Response:
    body = html.encode(errors="replace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


def _json(value: object, status: int = 200) -> web.Response:
    text = json.dumps(value, allow_nan=False) + "\n"
    return web.Response(text=text, status=status, content_type="application/json")
