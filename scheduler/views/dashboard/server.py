"""The web server: what every request passes through, and what every reply carries."""

import asyncio
import logging
import signal
import socket
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from scheduler.errors import InputError
from scheduler.results.errors import StoreError
from scheduler.views.dashboard import routes
from scheduler.views.dashboard.api.endpoint import json_reply
from scheduler.views.dashboard.api.table import add_api
from scheduler.views.dashboard.exchange import (
    LARGEST_BODY,
    RefusalError,
    html_reply,
    is_for_programs,
)
from scheduler.views.dashboard.guard import guard
from scheduler.views.dashboard.listening import given_token, is_allowed
from scheduler.views.dashboard.metrics import exposition
from scheduler.views.dashboard.site import NotFoundError, Site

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
}
_WRONG_NAME = (
    "The dashboard does not answer to that name. "
    "Use its IP address, or start it with --allow-host NAME."
)
_LONGEST_LINE = 65536  # a page's URL, quoted once more, is part of the request line

log = logging.getLogger("recrawl")


def serve(target: str, listener: socket.socket, names: frozenset[str], config: str | None) -> None:
    """Answer until SIGINT or SIGTERM."""
    # Otherwise each malformed request would print a traceback among the crawl's log lines.
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)
    with Site(target, config, REFRESH, given_token()) as site:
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
        client_max_size=LARGEST_BODY, handler_args={"max_line_size": _LONGEST_LINE}
    )
    app.middlewares.extend([_host_check(names), _errors(site), guard(app.router, site.token)])
    # Under no-referrer, a browser would hide the Origin of the dashboard's own forms.
    headers = _HEADERS | ({"Referrer-Policy": "same-origin"} if site.writable else {})

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers["Server"] = "recrawl"
        for name, value in headers.items():
            response.headers.setdefault(name, value)

    async def metrics(request: web.Request) -> web.Response:
        found = await asyncio.to_thread(site.status, None)
        body, content_type = exposition(found, request.headers.get("Accept", ""))
        return web.Response(body=body, headers={"Content-Type": content_type})

    app.on_response_prepare.append(add_headers)
    routes.add_routes(app.router, site)
    add_api(app.router, site)
    app.router.add_get("/metrics", metrics)
    return app


def _host_check(names: frozenset[str]) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not is_allowed(request.headers.get("Host", ""), names):
            if is_for_programs(request):
                return json_reply({"error": _WRONG_NAME}, 403)
            raise web.HTTPForbidden(text=_WRONG_NAME + "\n")  # a page's style would be refused too
        return await handler(request)

    return check


def _errors(site: Site) -> Middleware:
    @web.middleware
    async def explain(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except web.HTTPRedirection:
            raise
        except Exception as error:
            refusal = _as_refusal(request, error)
        if is_for_programs(request):
            reply = json_reply(refusal.json, refusal.status)
        else:
            page = routes.error_page(site, request, refusal.status, str(refusal))
            reply = html_reply(page, refusal.status)
        reply.headers.update(refusal.headers)
        return reply

    return explain


def _as_refusal(request: web.Request, error: Exception) -> RefusalError:
    match error:
        case RefusalError():
            return error
        case web.HTTPNotFound():
            return RefusalError(404, "Check the address.")
        case web.HTTPMethodNotAllowed():
            allowed = error.headers["Allow"]
            return RefusalError(405, f"this address takes only {allowed}", {"Allow": allowed})
        case web.HTTPException():
            return RefusalError(error.status, error.text or error.reason)
        case NotFoundError():
            return RefusalError(404, str(error))
        case InputError():
            return RefusalError(400, str(error))
        case StoreError():
            return RefusalError(503, str(error))
    detail = f"unexpected {type(error).__name__}: {error}"
    log.error("the dashboard could not answer %s: %s", request.path, detail)
    return RefusalError(500, detail)
