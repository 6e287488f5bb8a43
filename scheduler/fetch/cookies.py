"""The cookies of one visit's redirects. None outlasts the visit."""

from aiohttp import CookieJar
from yarl import URL

from scheduler.fetch.reply import Reply


class HopCookies:
    """Holds the cookies that redirects set, and gives each hop those in its scope (RFC 6265)."""

    __slots__ = ("_jar",)

    def __init__(self) -> None:
        self._jar: CookieJar | None = None  # most visits need none

    def take(self, reply: Reply) -> None:
        if lines := [text for name, text in reply.headers.items() if name.lower() == "set-cookie"]:
            if self._jar is None:
                # `unsafe` lets hosts that are named by address set cookies, as browsers do.
                self._jar = CookieJar(unsafe=True, quote_cookie=False)
            self._jar.update_cookies_from_headers(lines, URL(reply.url, encoded=True))

    def header_for(self, url: str) -> str:
        if self._jar is None:
            return ""
        found = self._jar.filter_cookies(URL(url, encoded=True))
        return "; ".join(f"{cookie.key}={cookie.coded_value}" for cookie in found.values())
