"""Sitemaps of any quality for a world: when each page's date in them moves."""

import math
from dataclasses import dataclass
from typing import Literal, cast, get_args

import numpy as np

from scheduler.core.planner import Planner
from scheduler.errors import InputError
from scheduler.lab import draws
from scheduler.lab.worlds import Events, World
from scheduler.records import ReadOutcome, Routine
from scheduler.units import format_duration

SITEMAP_URLS = 50_000  # the protocol's limit for one file
Lie = Literal["now", "frozen"]

_LEAST_PRECISION = 0.001
_NO_NEW_PAGES = Routine(math.inf, math.inf)


@dataclass(frozen=True, slots=True)
class SitemapQuality:
    """How well each host's sitemap tells of its changes."""

    recall: float = 1.0  # the share of changes that move a date
    precision: float = 1.0  # the share of moves that are changes
    lie: Lie | None = None  # every date is always now, or none ever moves
    lie_after: float = 0.0  # seconds

    def __post_init__(self) -> None:
        if not 0 <= self.recall <= 1:
            raise InputError(f"sitemap-recall: {self.recall} should be from 0 to 1")
        if not _LEAST_PRECISION <= self.precision <= 1:
            raise InputError(
                f"sitemap-precision: {self.precision} should be from {_LEAST_PRECISION} to 1; "
                "for dates that always move, use --sitemap-lie now"
            )
        if self.lie not in (None, *get_args(Lie)):
            raise InputError(f"sitemap-lie: {self.lie!r} should be now or frozen")
        if self.lie_after and not self.lie:
            raise InputError("--sitemap-lie-after needs --sitemap-lie, which is now or frozen")

    @staticmethod
    def of(
        recall: float | None, precision: float | None, lie: str | None, lie_after: float | None
    ) -> "SitemapQuality | None":
        """From options, where None means "not given"."""
        if all(option is None for option in (recall, precision, lie, lie_after)):
            return None
        shares = (1.0 if share is None else share for share in (recall, precision))
        return SitemapQuality(next(shares), next(shares), cast("Lie | None", lie), lie_after or 0.0)

    def describe(self) -> str:
        """A noun phrase."""
        text = f"sitemaps of recall {self.recall:g} and precision {self.precision:g}"
        if self.lie:
            after = f" after {format_duration(self.lie_after)}" if self.lie_after else ""
            text += f" that {'always say now' if self.lie == 'now' else 'never move'}{after}"
        return text

    def shows(self, time: float) -> bool:
        """Whether a change at that time may move a date."""
        return self.recall > 0 and not (self.lie and time >= self.lie_after)

    def says_now(self, time: float) -> bool:
        return self.lie == "now" and time >= self.lie_after


class DateMoves(World):
    """The moves of the dates in a world's sitemaps, up to the start of any lie.

    Each change is shown or not by chance. False moves fall evenly on a host's pages and in time.
    """

    def __init__(self, world: World, quality: SitemapQuality, seed: int) -> None:
        host_rate = np.bincount(world.host, world.rates) / np.maximum(np.bincount(world.host), 1)
        false_share = quality.recall * (1 / quality.precision - 1)
        self._false_rates = false_share * host_rate[world.host]
        super().__init__(quality.recall * world.rates + self._false_rates, world.host, world.weight)
        self._world, self._recall, self._seed = world, quality.recall, seed
        self._until = quality.lie_after if quality.lie else math.inf
        self.pace = world.pace + float(self._false_rates.sum())

    def changes(self, start: float, end: float) -> Events:
        if start >= (end := min(end, self._until)):
            return Events.of()
        page, time = self._world.changes(start, end)
        keys = draws.subkeys(draws.seed_key(self._seed, "shown"), page)
        shown = draws.uniform(draws.subkeys(keys, time.view(np.uint64))) < self._recall
        keys = draws.subkeys(draws.seed_key(self._seed, "false moves"), np.arange(self.pages))
        false_page, false_time, _ = draws.poisson_events(keys, self._false_rates, start, end)
        return Events.join(Events(page[shown], time[shown]), Events(false_page, false_time))


class SimulatedSitemaps:
    """Gives a planner's arms each host's sitemap as a source, and answers their reads."""

    def __init__(self, world: World, quality: SitemapQuality, seed: int, planner: Planner) -> None:
        self._quality, self._planner = quality, planner
        self._moves = DateMoves(world, quality, seed)
        self._stride = max(world.pages, 2000) / max(self._moves.pace, planner.budget / 100)
        self._drawn_until = 0.0
        self._coming: list[tuple[float, int]] = []  # the soonest last
        self._pages: list[list[int]] = []  # by document, which all arms number alike
        self._document = [0] * world.pages
        arms = [arm for arm in range(len(planner.arms)) if planner.heeds_signals(arm)]
        by_host = np.split(np.argsort(world.host, kind="stable"), np.bincount(world.host).cumsum())
        for host, pages in enumerate(by_host[:-1]):
            sources = {arm: planner.add_source(arm) for arm in arms}
            for start in range(0, len(pages), SITEMAP_URLS):
                listed = pages[start : start + SITEMAP_URLS].tolist()
                for page in listed:
                    self._document[page] = len(self._pages)
                self._pages.append(listed)
                for arm, source in sources.items():
                    document = planner.add_document(arm, source, host, _NO_NEW_PAGES, 0.0)
                    planner.list_pages(arm, document, listed)
        self._unread: dict[int, list[dict[int, float]]] = {
            arm: [{} for _ in self._pages] for arm in arms
        }

    def read(self, arm: int, document: int, now: float) -> None:
        self._catch_up(now)
        unread = self._unread[arm][document]
        if self._quality.says_now(now):
            unread.update(dict.fromkeys(self._pages[document], now))
        self._planner.record_read(arm, document, ReadOutcome(now, list(unread.items())))
        unread.clear()

    def _catch_up(self, now: float) -> None:
        while True:
            while self._coming and self._coming[-1][0] <= now:
                time, page = self._coming.pop()
                for unread in self._unread.values():
                    unread[self._document[page]][page] = time
            if now <= self._drawn_until:
                return
            start, self._drawn_until = self._drawn_until, self._drawn_until + self._stride
            pages, times = self._moves.changes(start, self._drawn_until)
            self._coming = sorted(zip(times.tolist(), pages.tolist(), strict=True), reverse=True)
