"""URLs in one spelling: the WHATWG standard's, without fragment, user name or password."""

import re
from urllib.parse import quote, unquote

import ada_url

from scheduler.errors import InputError

MAX_URL = 2048

# Most URLs are normal already, and this is ten times as quick as parsing them.
_LABEL = r"(?!xn--)[a-z0-9-]{1,63}"
_ALREADY_NORMAL = re.compile(
    rf"https?://(?:{_LABEL}\.)+[a-z]{{2,63}}"
    r"(?:/(?!\.)[\w.~!$&()*+,;=:@-]*)+(?:\?[\w.~!$&()*+,;=:@/?%-]*)?",
    re.ASCII,
).fullmatch
_WEB_SCHEME = re.compile(r"https?:", re.IGNORECASE).match
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):(?!\d+(?:[/?]|$))", re.IGNORECASE).match
# Without a scheme, only what looks like a site is one: "notes" and "3.5" are not.
_BARE_SITE = re.compile(
    r"(?://)?(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:.]+\]|[\w-]+(?=:\d)"
    r"|(?:[^\s.。/?:@,;]+[.。])+(?:xn--[\w-]+|[^\x00-@\[-`{-\xa0。]{2,})\.?)(?::\d+)?(?:[/?]|$)",
    re.IGNORECASE,
).match
_HOST = re.compile(r"(?:(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|\[[\da-f:]+\])(?::[1-9]\d*)?").fullmatch
_LETTERS_ESCAPED = re.compile(r"(?:%(?:2[027]|[89a-f][\da-f]))+", re.IGNORECASE)  # and quotes
_AUTHORITY = re.compile(r"(?<=://)[^/]+")


class BadUrlError(InputError):
    """Some text is no URL that can be fetched.

    The message continues "the text ...", and never holds the text.
    """


def normalise(text: str, base: str | None = None) -> str:
    """An http or https URL as a browser would take it: typed, or as a link on the page `base`."""
    if len(text) <= MAX_URL and _ALREADY_NORMAL(text):
        return text
    return split_credentials(text, base)[0]


def try_normalise(text: str, base: str | None = None) -> str | None:
    try:
        return normalise(text, base)
    except BadUrlError:
        return None


def split_credentials(text: str, base: str | None = None) -> tuple[str, tuple[str, str] | None]:
    """The normal URL, and the user name and password that it held."""
    text = text.partition("#")[0].strip().strip("\ufeff\u200b")
    if len(text) > 4 * MAX_URL:
        raise _too_long()
    if base is None:
        text = _typed(text)
    try:
        url = ada_url.URL(text, base).href
    except ValueError:
        raise _not_a_url() from None
    if not _WEB_SCHEME(url):
        raise _other_scheme()
    scheme, _, authority, rest = url.split("/", 3)
    user_info, _, host = authority.rpartition("@")
    if len(host) > 260 or not _HOST(host):
        raise _not_a_url()
    url = f"{scheme}//{host}/{rest}"
    if len(url) > MAX_URL:
        raise _too_long()
    user, _, password = user_info.partition(":")
    return url, (unquote(user), unquote(password)) if user_info else None


def host_of(url: str) -> str:
    """The host of a normal URL: its name, and its port where that is not the default."""
    return url.split("/", 3)[2]


def origin_of(url: str) -> str:
    """The scheme and host of a normal URL, with no final slash."""
    return url[: url.index("/", 8)]


def as_in_urls(text: str) -> str:
    """Stored URLs have spaces and all that is not ASCII percent-encoded."""
    raw = text.encode(errors="replace")
    return "".join(chr(byte) if 32 < byte < 127 else f"%{byte:02X}" for byte in raw)


def readable(url: str) -> str:
    """A normal URL as a browser shows it. What would not show, or would mislead, stays escaped."""
    if "%" not in url and "xn--" not in url:
        return url
    url = _LETTERS_ESCAPED.sub(_unescaped, url)
    return _AUTHORITY.sub(lambda host: readable_host(host[0]), url, count=1)


def readable_host(host: str) -> str:
    if "xn--" not in host:
        return host
    name, colon, port = host.partition(":")
    shown = ada_url.idna_to_unicode(name)
    is_same_host = ada_url.idna_to_ascii(shown) == name.encode()
    return shown + colon + port if is_same_host else host


def _unescaped(escapes: re.Match[str]) -> str:
    letters = unquote(escapes[0], errors="surrogateescape")
    return "".join(
        each if each.isprintable() else quote(each, errors="surrogateescape") for each in letters
    )


def without_password(text: str) -> str:
    """Any text, even a broken URL, made fit for a message."""
    before, _, after = text.rpartition("@")
    start = before.index("//") + 2 if "//" in before else 0
    login = before[start:]
    # A password may hold any character, so all that could be one is hidden.
    if ":" in login or (start and "/" not in login):
        return f"{before[:start]}***@{after}"
    return text


def _typed(text: str) -> str:
    if text[:1] + text[-1:] in ("<>", '""', "''", "“”"):
        text = text[1:-1].strip()
    if "\t" in text or "\ufffd" in text or "\0" in text:  # two cells, or a wrong encoding
        raise _not_a_url()
    if _WEB_SCHEME(text):
        if re.search(r"(?i)\shttps?://", text):
            raise BadUrlError("holds several URLs; give one a line")
        return text
    if _BARE_SITE(text):
        return "https://" + text.removeprefix("//")
    raise _other_scheme() if _SCHEME(text) and " " not in text else _not_a_url()


def _not_a_url() -> BadUrlError:
    return BadUrlError("is not a URL; write it like https://example.com/page")


def _other_scheme() -> BadUrlError:
    return BadUrlError("is not an http or https URL; only those can be fetched")


def _too_long() -> BadUrlError:
    return BadUrlError(f"is longer than {MAX_URL:,} characters; shorten it")
