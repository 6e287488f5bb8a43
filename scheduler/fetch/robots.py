"""robots.txt, after RFC 9309."""

import re
from functools import lru_cache
from itertools import compress
from urllib.parse import quote, unquote_to_bytes

from protego import Protego

from scheduler.inputs.text_files import encoding_of

MAX_SIZE = 512_000  # the 500 KiB that RFC 9309 (2.5) asks a crawler to read

_TOKEN = re.compile(r"[A-Za-z0-9_-]*")
_LINE = re.compile(r"[ \t]*([A-Za-z][A-Za-z -]{0,20}?)[ \t]*(?::|[ \t](?=[/*]|https?:))(.*)")
_AGENT_WITHOUT_COLON = re.compile(r"(?i)[ \t]*(user[ -]?agent)[ \t]++([^:]*+)$")
_AGENT = {"useragent", "usegagent"}
_ALLOW = {"allow"}
_DISALLOW = {"disallow", "dissallow", "dissalow", "disalow", "desallow", "diasllow", "disallaw"}
_SITEMAP = {"sitemap", "sitemaps"}
_MANY_RULES = 200  # parsing more at a visit could stall the event loop
_NOT_LITERAL = re.compile(rb"[*$]|%.?|index\.html$")  # Protego lets "/a/index.html" allow "/a/"


class Rules:
    """What one robots.txt asks of one crawler. `sitemaps` are as written, so maybe relative.

    Protego matches the paths. The groups are picked here, because it takes "re" for a name of
    "recrawl", lets unknown lines split a group, and keeps the rules of every other crawler.

    A parsed rule takes 400 bytes, too much for ten thousand hosts. So a short file is kept as
    text, and Protego is given only the rules whose literal part occurs in the URL.
    """

    __slots__ = ("_lines", "_literals", "_matcher", "crawl_delay", "sitemaps")

    def __init__(self, body: bytes, user_agent: str) -> None:
        token = product_token(user_agent)
        rules: dict[str, list[str]] = {}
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
                    rules.setdefault(name, [])
            elif field in _ALLOW or field in _DISALLOW:
                in_rules = True
                for name in group if value else ():
                    rules[name].append(f"{'allow' if field in _ALLOW else 'disallow'}: {value}")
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
        lines = rules.get(ours, [])
        if not any(line.startswith("disallow") for line in lines):
            lines = []
        self._matcher = _parse(tuple(lines)) if len(lines) > _MANY_RULES else None
        self._lines = () if self._matcher else tuple(lines)
        self._literals = tuple(_longest_literal(line.partition(" ")[2]) for line in self._lines)

    def allows(self, url: str) -> bool:
        if self._matcher:
            return self._matcher.can_fetch(url, "*")
        if not self._lines:
            return True
        decoded = unquote_to_bytes(url)
        lines = tuple(compress(self._lines, [literal in decoded for literal in self._literals]))
        return not lines or _parse_once(lines).can_fetch(url, "*")


def _longest_literal(pattern: str) -> bytes:
    return max(_NOT_LITERAL.split(unquote_to_bytes(pattern)), key=len)


def _parse(lines: tuple[str, ...]) -> Protego:
    return Protego.parse("\n".join(["user-agent: *", *lines]))


_parse_once = lru_cache(maxsize=512)(_parse)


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
