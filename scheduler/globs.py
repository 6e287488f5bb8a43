"""Patterns for URLs. A pattern covers the whole URL, and `*` stands for any text, slashes too."""

import re

from scheduler.errors import InputError
from scheduler.urls import MAX_URL, BadUrlError, as_in_urls, host_of, normalise, without_password

_WITH_HOST = re.compile(r"(https?://[^/*?]+)([/?].*)", re.IGNORECASE | re.DOTALL).fullmatch
_SCHEME_AND_HOST = re.compile(r"[\w*]+://[^/]*")


class Glob:
    """A pattern for URLs, matched in time that is linear in the URL's length.

    It is respelt as stored URLs are, so that `https://Example.org/café/*` finds its pages.
    """

    __slots__ = ("_first", "_last", "_middle", "host", "pattern")

    def __init__(self, text: str) -> None:
        self.pattern = _normal_pattern(text.strip())
        self._first, *rest = self.pattern.split("*")
        self._middle, self._last = rest[:-1], rest[-1] if rest else None
        # The only host whose URLs can match, if there is just one.
        self.host = host_of(self._first) if self._first.count("/") > 2 else None

    def matches(self, url: str) -> bool:
        if self._last is None:
            return url == self._first
        at, end = len(self._first), len(url) - len(self._last)
        if end < at or not url.startswith(self._first) or not url.endswith(self._last):
            return False
        for part in self._middle:  # the earliest place leaves the most room for the rest
            if (at := url.find(part, at, end)) < 0:
                return False
            at += len(part)
        return True


def _normal_pattern(text: str) -> str:
    if len(text) > MAX_URL:
        raise InputError(f"a pattern is longer than {MAX_URL:,} characters; shorten it")
    shown = repr(without_password(text))
    try:
        if "*" not in text:
            return normalise(text)
        if whole_host := _WITH_HOST(text):
            text = normalise(whole_host[1]) + whole_host[2].removeprefix("/")
        elif start := _SCHEME_AND_HOST.match(text):
            text = start[0].lower() + text[start.end() :]
    except BadUrlError:
        raise InputError(
            f"{shown} is neither a URL nor a pattern; write it like '*/docs/*'"
        ) from None
    first = text.partition("*")[0]
    if not any(first[: len(scheme)] == scheme[: len(first)] for scheme in ("http://", "https://")):
        raise InputError(
            f"{shown} can match no URL, since a pattern covers the whole of it; "
            f"write {'*' + without_password(text)!r}"
        )
    return re.sub(r"\*+", "*", as_in_urls(text))
