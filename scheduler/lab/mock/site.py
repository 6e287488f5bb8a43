"""What the mock's hosts answer, with no sockets or clock."""

import math
import random
import re
from collections import Counter
from collections.abc import Mapping
from email.utils import formatdate, parsedate_to_datetime
from typing import NamedTuple

import numpy as np

from scheduler.lab.mock import pages
from scheduler.lab.mock.habits import Habits, cast
from scheduler.lab.mock.history import Versions
from scheduler.lab.sitemaps import SITEMAP_URLS, DateMoves, SitemapQuality
from scheduler.lab.worlds import World
from scheduler.units import format_time

INDEX_LINKS = 1000
_FROZEN_DATE = 315_532_800.0  # 1980
_ROUTE = re.compile(r"/(pages/|index-|sitemap-)(0|[1-9][0-9]{0,8})\.(html|xml)")
_HTML = {"Content-Type": "text/html; charset=utf-8"}
_TEXT = {"Content-Type": "text/plain; charset=utf-8"}


class MockReply(NamedTuple):
    """The mock's reply to one request, and what it does to the client's copy."""

    status: int
    headers: Mapping[str, str]
    body: bytes = b""
    page: int | None = None  # the one asked for
    current: bool = False  # the client now holds that page as it is


class MockSite:
    """Decides the mock's reply to each request, with no sockets or clock.

    Times are seconds since `started_at`. `origins` has each host's scheme, name and port.
    """

    def __init__(self, world: World, habits: Habits, seed: int) -> None:
        self.started_at = 0.0
        self.origins: list[str] = []
        self.versions = self._lastmods = Versions(world)
        if habits.sitemaps != SitemapQuality():
            self._lastmods = Versions(DateMoves(world, habits.sitemaps, seed))
        self.noisy_pages = cast(habits.noise, world.pages, seed, "noise")
        self.alternating_pages = cast(habits.alternating, world.pages, seed, "alternating")
        self.stuck_hosts = cast(habits.stuck_etag, world.hosts, seed, "stuck")
        self.lying_hosts = cast(habits.lying_dates, world.hosts, seed, "lying")
        self.soft_404_hosts = cast(habits.soft_404, world.hosts, seed, "soft 404")
        self.outage_hosts = cast(habits.outages, world.hosts, seed, "outages")
        self._frozen_hosts = frozenset(sorted(self.lying_hosts)[1::2])
        self._world, self._habits, self._seed = world, habits, seed
        self._pages = pages.PageWriter(seed, habits.page_size)
        self._random = random.Random(f"errors/{seed}")
        self._turns: Counter[int] = Counter()
        self._paid_until = [-math.inf] * world.hosts

    def catch_up(self, now: float) -> None:
        self.versions.catch_up(now)
        self._lastmods.catch_up(now)

    def edit(self, page: int, now: float) -> None:
        """Change a page now, on top of its world's changes."""
        self.catch_up(now)
        self.versions.change(now, page)
        quality = self._habits.sitemaps
        flawed = self._lastmods is not self.versions
        if flawed and quality.shows(now) and self._random.random() < quality.recall:
            self._lastmods.change(now, page)

    def answer(self, host: int, path: str, headers: Mapping[str, str], now: float) -> MockReply:
        self.catch_up(now)
        route = _ROUTE.fullmatch(path)
        kind, number = (route[1] + route[3], int(route[2])) if route else (path, 0)
        exists = (
            kind == "pages/html" and number < self._world.pages and self._world.host[number] == host
        )
        page = number if exists else None
        if host in self.outage_hosts and self._in_trouble(host, now):
            return MockReply(503, _TEXT, b"Down for maintenance\n", page)
        if wait := self._over_limit(host, now):
            return MockReply(429, {**_TEXT, "Retry-After": str(wait)}, b"Too many requests\n", page)
        if page is not None:
            return self._page(host, page, headers, now)
        match kind:
            case "/robots.txt":
                return self._robots(host)
            case "/" | "index-html":
                return self._index(host, number)
            case "/sitemap.xml" | "sitemap-xml":
                return self._sitemap(host, number if route else None, now)
        return MockReply(404, _HTML, pages.NOT_FOUND)

    def _in_trouble(self, host: int, now: float) -> bool:
        """Each host's first trouble starts in the second half of the first calm."""
        every, length = self._habits.trouble_every, self._habits.trouble_for
        first = (every - length) * (1 - (host * 0.618 % 1) / 2)
        return now >= first and (now - first) % every < length

    def _over_limit(self, host: int, now: float) -> int:
        """Whole seconds to wait, by a bucket that holds one second's requests."""
        if self._habits.rate_limit is None:
            return 0
        gap = 1 / self._habits.rate_limit
        early = self._paid_until[host] - now - max(0.0, 1 - gap)
        if early > 0:
            return math.ceil(min(early, 1e9))
        self._paid_until[host] = max(self._paid_until[host], now) + gap
        return 0

    def _page(self, host: int, page: int, asked: Mapping[str, str], now: float) -> MockReply:
        habits = self._habits
        if habits.errors and self._random.random() < habits.errors:
            return MockReply(500, _TEXT, b"Internal error\n", page)
        if host in self.soft_404_hosts and self._in_trouble(host, now):
            return MockReply(200, _HTML, pages.NOT_FOUND, page)

        version, noisy = self.versions.number[page], page in self.noisy_pages
        headers, stuck = {}, host in self.stuck_hosts
        if stuck or habits.validators in ("etag", "both"):
            weak = "W/" if noisy or page in self.alternating_pages else ""
            headers["ETag"] = f'{weak}"{self._seed:x}-{page:x}-{0 if stuck else version:x}"'
        if host in self.lying_hosts or habits.validators in ("last-modified", "both"):
            headers["Last-Modified"] = formatdate(self._date(host, page, now), usegmt=True)

        # RFC 9110, 13.1.3: If-None-Match, where present, decides alone.
        if (tags := asked.get("If-None-Match")) is not None:
            if "ETag" in headers and _tag_matches(tags, headers["ETag"]):
                return MockReply(304, headers, page=page, current=not stuck)
        elif "Last-Modified" in headers and self._not_modified(host, page, asked, now):
            return MockReply(304, headers, page=page, current=host not in self.lying_hosts)

        variant = None
        if page in self.alternating_pages:
            variant = self._turns[page] % 2
            self._turns[page] += 1
        body = self._pages.render(page, version, noisy=noisy, variant=variant)
        return MockReply(200, headers | _HTML, body, page, current=True)

    def _date(self, host: int, page: int, now: float) -> float:
        if host in self._frozen_hosts:
            return _FROZEN_DATE
        return self.started_at + (
            now if host in self.lying_hosts else self.versions.changed_at[page]
        )

    def _lastmod(self, host: int, page: int, now: float) -> float:
        if host in self.lying_hosts:
            return self._date(host, page, now)
        says_now = self._habits.sitemaps.says_now(now)
        return self.started_at + (now if says_now else self._lastmods.changed_at[page])

    def _not_modified(self, host: int, page: int, asked: Mapping[str, str], now: float) -> bool:
        try:
            since = parsedate_to_datetime(asked["If-Modified-Since"]).timestamp()
        except (KeyError, ValueError, OverflowError):
            return False
        # A date has whole seconds, so it cannot tell apart two versions from the same one.
        vague = since <= self.started_at + self.versions.changed_before[page]
        return since >= int(self._date(host, page, now)) and (host in self.lying_hosts or not vague)

    def _robots(self, host: int) -> MockReply:
        delay = self._habits.crawl_delay
        rules = "User-agent: *\nDisallow: /_mock/\n"
        rules += f"Crawl-delay: {np.format_float_positional(delay, trim='-')}\n" if delay else ""
        return MockReply(
            200, _TEXT, f"{rules}\nSitemap: {self.origins[host]}/sitemap.xml\n".encode()
        )

    def _index(self, host: int, part: int) -> MockReply:
        rest = np.flatnonzero(self._world.host == host)[part * INDEX_LINKS :]
        if not len(rest):
            return MockReply(404, _HTML, pages.NOT_FOUND)
        following = f"/index-{part + 1}.html" if len(rest) > INDEX_LINKS else None
        return MockReply(200, _HTML, self._pages.index(rest[:INDEX_LINKS].tolist(), following))

    def _sitemap(self, host: int, part: int | None, now: float) -> MockReply:
        origin, own = self.origins[host], np.flatnonzero(self._world.host == host)
        if part is None and len(own) > SITEMAP_URLS:
            root = "sitemapindex"
            entries = [
                f"<sitemap><loc>{origin}/sitemap-{number}.xml</loc></sitemap>\n"
                for number in range(math.ceil(len(own) / SITEMAP_URLS))
            ]
        else:
            root = "urlset"
            entries = [
                f"<url><loc>{origin}{pages.path(page)}</loc>"
                f"<lastmod>{format_time(self._lastmod(host, page, now))}</lastmod></url>\n"
                for page in own[(part or 0) * SITEMAP_URLS :][:SITEMAP_URLS].tolist()
            ]
        if not entries:
            return MockReply(404, _HTML, pages.NOT_FOUND)
        text = (
            '<?xml version="1.0" encoding="UTF-8"?>\n'
            f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'
            f"{''.join(entries)}</{root}>\n"
        )
        return MockReply(200, {"Content-Type": "application/xml"}, text.encode())


def _tag_matches(tags: str, ours: str) -> bool:
    theirs = {tag.strip().removeprefix("W/") for tag in tags.split(",")}
    return "*" in theirs or ours.removeprefix("W/") in theirs
