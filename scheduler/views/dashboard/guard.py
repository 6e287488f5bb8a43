"""Who may read and who may write. Every request passes here, whichever module adds its route."""

from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from scheduler.views.dashboard.credentials import LOGIN_LASTS, Credentials
from scheduler.views.dashboard.exchange import (
    RefusalError,
    html_reply,
    is_for_programs,
    read_form,
    see_other,
    way_to_root,
)
from scheduler.views.dashboard.listening import TOKEN_VARIABLE
from scheduler.views.rendering import render, report_policy

OPEN_PATHS = ("/healthz", "/login")

_READING = ("GET", "HEAD")
_CHALLENGE = {"WWW-Authenticate": 'Bearer realm="recrawl"'}
_LARGEST_LOGIN = 2**18  # it holds the address to go on to


def guard(router: web.UrlDispatcher, token: str | None) -> Middleware:
    """With a token, this also adds the routes that log in and out."""
    if token is None:
        return _read_only
    door = _Door(Credentials(token))
    router.add_get("/login", door.ask)
    router.add_post("/login", door.log_in)
    router.add_post("/logout", door.log_out)
    return door.admit


@web.middleware
async def _read_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.method not in _READING and request.match_info.http_exception is None:
        raise RefusalError(403, f"this server only reads; to write, start it with {TOKEN_VARIABLE}")
    return await handler(request)


class _Door:
    """Lets in the requests that bring the token, or the cookie of a login."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # First, so that another site cannot use up a visitor's tries either.
        if request.method not in _READING and _is_cross_origin(request):
            raise RefusalError(
                403,
                "the request came from another site; if it did not, have your proxy pass on "
                "the Host header with its port, or set X-Forwarded-Host",
            )
        if request.path in OPEN_PATHS or self._credentials.is_logged_in(_login_key(request)):
            return await handler(request)
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            if self._is_token(request, given):
                return await handler(request)
            raise RefusalError(401, "that is not the token", _CHALLENGE)
        if is_for_programs(request):
            message = f"this needs the header `Authorization: Bearer` with {TOKEN_VARIABLE}'s value"
            raise RefusalError(401, message, _CHALLENGE)
        onward = request.rel_url.raw_path_qs[1:] if request.method in _READING else ""
        return _login_page(request, 401, onward)

    async def ask(self, request: web.Request) -> web.Response:
        return _login_page(request, 200, "")

    async def log_in(self, request: web.Request) -> web.Response:
        form = await read_form(request, _LARGEST_LOGIN)
        onward = form.get("next", "")
        try:
            if not self._is_token(request, form.get("token", "")):
                raise RefusalError(401, "that is not the token")
        except RefusalError as refusal:
            reply = _login_page(request, refusal.status, onward, str(refusal))
            reply.headers.update(refusal.headers)
            return reply
        reply = see_other(quote(onward, safe="/?&=%+"))
        _set_cookie(request, reply, self._credentials.log_in(), LOGIN_LASTS)
        return reply

    async def log_out(self, request: web.Request) -> web.Response:
        self._credentials.log_out(_login_key(request))
        reply = see_other("login")
        _set_cookie(request, reply, "", 0)
        return reply

    def _is_token(self, request: web.Request, given: str) -> bool:
        # A proxy appends the address that it saw; those before it are the client's own word.
        forwarded = ",".join(request.headers.getall("X-Forwarded-For", ())).rpartition(",")[2]
        return self._credentials.is_token(given, request.remote or "", forwarded)


def _is_cross_origin(request: web.Request) -> bool:
    """Browsers send Sec-Fetch-Site over HTTPS and to loopback, and Origin with every POST.

    A page can set neither, nor X-Forwarded-Host, and other programs send none of them.
    """
    headers = request.headers
    if "Sec-Fetch-Site" in headers:
        return headers["Sec-Fetch-Site"] not in ("same-origin", "none")
    if "Origin" not in headers:
        return False
    scheme, _, authority = headers["Origin"].lower().partition("://")
    usual_port = ":443" if scheme == "https" else ":80"
    ours = (request.host, headers.get("X-Forwarded-Host", "").partition(",")[0])
    return authority not in {host.strip().lower().removesuffix(usual_port) for host in ours if host}


def _login_page(request: web.Request, status: int, onward: str, problem: str = "") -> web.Response:
    """Whole in itself, as a report is, since the style sheet's route needs the token too."""
    root = way_to_root(request)
    reply = html_reply(
        render("login.html", root=root, onward=onward, problem=problem),
        status,
    )
    policy = f"{report_policy()}; form-action 'self'; frame-ancestors 'none'"
    reply.headers.update(
        {"Content-Security-Policy": policy} | (_CHALLENGE if status == 401 else {})
    )
    return reply


def _cookie_name(request: web.Request) -> str:
    """A host's ports share their cookies, and two dashboards should not log each other out."""
    port = request.host.rpartition(":")[2]
    return f"recrawl_login_{port}" if port.isdigit() else "recrawl_login"


def _login_key(request: web.Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def _set_cookie(request: web.Request, reply: web.Response, key: str, lasts: int) -> None:
    reply.set_cookie(
        _cookie_name(request),
        key,
        max_age=lasts,
        path="",  # the browser then takes the folder of /login, which is a proxy's prefix
        httponly=True,
        samesite="Lax",  # a link from an alert opens logged in, and no GET writes
        secure=request.headers.get("Origin", "").startswith("https:") or None,
    )
