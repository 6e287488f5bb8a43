"""How the mock's hosts and pages behave, and which of them have which habit."""

import math
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from scheduler.errors import InputError
from scheduler.lab import draws
from scheduler.lab.sitemaps import SitemapQuality

Validators = Literal["none", "etag", "last-modified", "both"]
MAX_PAGE_SIZE = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Habits:
    """How the mock's hosts behave and misbehave.

    By default: honest, quick and without validators. Durations are seconds.
    """

    validators: Validators = "none"
    page_size: int = 4000  # bytes, roughly
    latency: float = 0.0  # the mean; each reply takes from half to one and a half times this
    crawl_delay: float = 0.0  # announced in robots.txt
    rate_limit: float | None = None  # requests a second to a host, beyond which it answers 429
    errors: float = 0.0  # share of requests for pages that are answered 500
    sitemaps: SitemapQuality = field(default_factory=SitemapQuality)

    # Shares of the pages.
    noise: float = 0.0  # differ in every reply, without having changed
    alternating: float = 0.0  # come in two wordings, turn about

    # Shares of the hosts.
    stuck_etag: float = 0.0  # send an ETag that never moves, and answer 304 to it
    lying_dates: float = 0.0  # Last-Modified and lastmod are always now, or frozen in 1980
    soft_404: float = 0.0  # at times answer 200 "not found" for every page
    outages: float = 0.0  # at times answer 503 to everything

    trouble_every: float = 60.0  # the period of soft 404s and outages
    trouble_for: float = 10.0

    def __post_init__(self) -> None:
        def check(holds: bool, name: str, remedy: str) -> None:
            if not holds:
                raise InputError(f"{name.replace('_', '-')}: {getattr(self, name)} {remedy}")

        choices = get_args(Validators)
        check(self.validators in choices, "validators", f"should be one of {', '.join(choices)}")
        check(0 < self.page_size <= MAX_PAGE_SIZE, "page_size", "should be from 1 byte to 10MB")
        shares = "errors noise alternating stuck_etag lying_dates soft_404 outages"
        for name in shares.split():
            check(0 <= getattr(self, name) <= 1, name, "is not a share; give a number from 0 to 1")
        for name in ("latency", "crawl_delay", "trouble_for"):
            check(0 <= getattr(self, name) < math.inf, name, "should be a duration of 0 or more")
        check(self.rate_limit is None or self.rate_limit > 0, "rate_limit", "should be above 0")
        check(
            self.trouble_for < self.trouble_every < math.inf,
            "trouble_every",
            "seconds should be longer than trouble-for",
        )


def cast(share: float, count: int, seed: int, habit: str) -> frozenset[int]:
    """The pages or hosts that have a habit: that share of them, and at least one."""
    if not share:
        return frozenset()
    keys = draws.subkeys(draws.seed_key(seed, habit), np.arange(count))
    return frozenset(np.argsort(keys)[: max(1, round(share * count))].tolist())
