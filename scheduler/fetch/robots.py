"""robots.txt, after RFC 9309."""

import re
from itertools import compress
from string import ascii_letters, digits
from urllib.parse import quote

from scheduler.inputs.text_files import encoding_of

MAX_SIZE = 512_000  # the 500 KiB that RFC 9309 (2.5) asks a crawler to read

_TOKEN = re.compile(r"[A-Za-z0-9_-]*")
_LINE = re.compile(r"[ \t]*([A-Za-z][A-Za-z -]{0,20}?)[ \t]*(?::|[ \t](?=[/*]|https?:))(.*)")
_AGENT_WITHOUT_COLON = re.compile(r"(?i)[ \t]*(user[ -]?agent)[ \t]++([^:]*+)$")
_AGENT = {"useragent", "usegagent"}
_ALLOW = {"allow"}
_DISALLOW = {"disallow", "dissallow", "dissalow", "disalow", "desallow", "diasllow", "disallaw"}
_SITEMAP = {"sitemap", "sitemaps"}
_UNRESERVED = frozenset(ascii_letters + digits + "-._~")
# The delimiters of a path and a query differ from their escapes. No other character does.
_TO_RESPELL = re.compile(r"%[0-9A-Fa-f]{2}|[^\w.~/?&=;+-]", re.ASCII)


class Rules:
    """What one robots.txt asks of one crawler. `sitemaps` are as written, so maybe relative."""

    __slots__ = ("_allows", "_literals", "_patterns", "crawl_delay", "sitemaps")

    def __init__(self, body: bytes, user_agent: str) -> None:
        token = product_token(user_agent)
        rules: dict[str, set[tuple[int, bool, str]]] = {}  # length as written, allows, pattern
        delays: dict[str, float] = {}
        sitemaps: dict[str, None] = {}
        group: set[str] = set()  # which of our token and * the current group names
        latest: set[str] = set()  # the same, for the latest run of user-agent lines
        in_rules = after_delay = False
        for field, value in _records(body):
            if field in _AGENT:
                if in_rules:
                    group = set()
                if in_rules or after_delay:
                    latest = set()
                in_rules = after_delay = False
                if name := _addressee(value, token):
                    group.add(name)
                    latest.add(name)
                    rules.setdefault(name, set())
            elif field in _ALLOW or field in _DISALLOW:
                in_rules = True
                for name in group if value else ():
                    rules[name].add((len(value), field in _ALLOW, value))
            elif field == "crawldelay":
                after_delay = True
                if match := re.fullmatch(r"([0-9]{1,12}(?:[.,][0-9]*)?|\.[0-9]+) ?s?", value):
                    for name in latest:
                        delays[name] = max(delays.get(name, 0), float(match[1].replace(",", ".")))
            elif field in _SITEMAP and value:
                sitemaps[value] = None
        ours = token if token in rules else "*"
        self.crawl_delay: float | None = delays.get(ours)
        self.sitemaps: tuple[str, ...] = tuple(sitemaps)
        written = rules.get(ours, set())
        # As with the search engines, to allow a folder's index.html is to allow the folder's URL.
        indexes = [path for _, allows, path in written if allows and path.endswith("/index.html")]
        folders = [path.removesuffix("index.html") + "$" for path in indexes]
        written |= {(len(path), True, path) for path in folders}
        # The longest rule wins, and of two equally long ones, the one that allows (2.2.2).
        ranked = sorted(written, reverse=True)
        self._allows = bytes(allows for _, allows, _ in ranked)
        self._patterns = tuple(_pattern(path) for _, _, path in ranked)
        self._literals = tuple(max(p.rstrip("$").split("*"), key=len) for p in self._patterns)

    def allows(self, url: str) -> bool:
        if not self._patterns:
            return True
        path = _respelt("/" + "".join(url.split("/", 3)[3:]))
        with_slashes = _slashes_in_query(path)
        # Most rules are ruled out by a part that the URL lacks, which is far quicker to test.
        possible = map(f"{path} {with_slashes}".__contains__, self._literals)
        for index in compress(range(len(self._patterns)), possible):
            pattern = self._patterns[index]
            if _matches(pattern, with_slashes if "?" in pattern else path):
                return bool(self._allows[index]) or path == "/robots.txt"
        return True


def _respelt(text: str) -> str:
    """One spelling for all that 2.2.2 holds equal, in which `*` and `$` are escaped."""

    def respell(match: re.Match[str]) -> str:
        if len(match[0]) == 1:
            return quote(match[0], safe="", errors="surrogateescape")
        character = chr(int(match[0][1:], 16))
        return character if character in _UNRESERVED else match[0].upper()

    return _TO_RESPELL.sub(respell, text)


def _slashes_in_query(text: str) -> str:
    """A slash delimits nothing there, so `?to=a/b` is `?to=a%2Fb`."""
    path, mark, query = text.partition("?")
    return path + mark + query.replace("%2F", "/")


def _pattern(written: str) -> str:
    parts = re.split(r"\*+", written.removesuffix("$"))
    return _slashes_in_query("*".join(map(_respelt, parts))) + "$" * written.endswith("$")


def _matches(pattern: str, path: str) -> bool:
    """Each part is taken at its first place, so many wildcards cost no backtracking."""
    first, *others = pattern.split("*")
    path += "$"
    position = len(first) if path.startswith(first) else -1
    for part in others:
        if position < 0 or (position := path.find(part, position)) < 0:
            return False
        position += len(part)
    return position >= 0


def product_token(user_agent: str) -> str:
    """`newsbot` in `NewsBot/1.0`, and in `Mozilla/5.0 (compatible; NewsBot/1.0)`."""
    named = re.match(r"Mozilla/.*?\bcompatible; *(.*)", user_agent)
    return _agent_name(named[1] if named else user_agent)


def _addressee(value: str, token: str) -> str | None:
    name = _agent_name(value)
    if name == "*":
        return name
    # The RFC's tokens have no digits, so "recrawl2" names "recrawl" too.
    return token if token and token in (name, re.split("[0-9]", name)[0]) else None


def _agent_name(value: str) -> str:
    if value.split()[:1] == ["*"]:
        return "*"
    match = _TOKEN.match(value)
    return match[0].lower() if match else ""


def _records(body: bytes) -> list[tuple[str, str]]:
    if len(body) >= MAX_SIZE:  # half a rule is another rule
        body = body[:MAX_SIZE]
        body = body[: max(body.rfind(b"\n"), body.rfind(b"\r")) + 1]
    if b"\0" in body[:400] and (wide := encoding_of(body[:400])):
        text = body.decode(wide, "replace")
    else:  # other bytes are matched as they are, escaped
        text = body.lstrip(b"\xef\xbb\xbf").decode("utf-8", "surrogateescape")
    records = []
    for line in re.split(r"[\r\n]+", text):
        line = line.partition("#")[0].replace("\u00a0", " ").strip()
        if line.startswith(("http://", "https://")) and "sitemap" in line.lower():
            line = f"sitemap: {line}"
        if match := _LINE.match(line) or _AGENT_WITHOUT_COLON.match(line):
            value = re.sub(r"[^\t -~]+", _escape, match[2].strip())
            records.append((re.sub("[ -]", "", match[1].lower()), value))
    return records


def _escape(match: re.Match[str]) -> str:
    return quote(match[0], errors="surrogateescape")
