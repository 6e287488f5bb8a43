"""From an A/B test as it was asked for to its size, length and power."""

import hashlib
import json
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from scheduler.config import worth_remembering
from scheduler.core.planner import Planner
from scheduler.core.snapshot import Floats
from scheduler.errors import InputError
from scheduler.live.schedule.budget import whole_budget
from scheduler.measure.design import DURATION_CYCLES, PROBE_SHARE, Design, default_warmup
from scheduler.measure.verdict import Metric
from scheduler.setting_table import SETTINGS
from scheduler.settings import PolicyName, Settings
from scheduler.units import DAY, format_duration
from store.rows import NewPage

MOST_ARMS = 10
# Politeness and fetching may change on the way.
FIXED = frozenset(name for name, setting in SETTINGS.items() if setting.fixed_in_test)
# A stored test is known again by its digest. So a setting that is not among these, which the first
# release had, enters the digest only when it is not at its default.
_ALWAYS_IN_DIGEST = frozenset(
    {"budget", "objective", "order", "sync_points", "sync_period", "save_up", "first_pass"}
    | {"max_interval", "probe_share", "seed", "compare", "duration"}
)


class AbRequest(NamedTuple):
    """An A/B test as it was asked for, before any default that depends on the pages."""

    policies: list[PolicyName]
    metric: Metric
    warmup: float | None
    settings: Settings
    pages: Sequence[NewPage] | None  # None for the crawl's

    def digest(self) -> str:
        fixed = self.settings.model_dump(include=set(_ALWAYS_IN_DIGEST))
        fixed |= self.settings.model_dump(include=set(FIXED), exclude_defaults=True)
        pages = None if self.pages is None else sorted((p.url, p.weight) for p in self.pages)
        text = json.dumps([self.policies, self.metric, self.warmup, fixed, pages], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()


def inherited(last_run: Mapping[str, Any] | None) -> dict[str, Any]:
    """What a test takes from the crawl's last run. It needs more probes than a crawl does."""
    return {**(last_run or {}), "probe_share": PROBE_SHARE}


def design_test(request: AbRequest, pages: Sequence[NewPage]) -> Design:
    settings, arms = request.settings, len(request.policies)
    if not 2 <= arms <= MOST_ARMS:
        raise InputError(f"--policy needs 2 to {MOST_ARMS} names, like uniform,optimal")
    if not settings.probe_share:
        raise InputError("a test is scored by its probes; give a --probe-share above 0")
    if not pages:
        raise InputError("the crawl has no pages; name some, as in `recrawl ab urls.txt`")
    weight = np.array([1.0 if page.weight is None else page.weight for page in pages])
    if not weight.any():
        raise InputError("every page has a weight of 0; give some page more")

    budget = whole_budget(settings, len(pages))
    load, probe_rate = _what_the_hosts_allow(settings, pages, weight, budget, arms)
    cycle = len(pages) * arms / load
    duration = settings.duration or DURATION_CYCLES * cycle
    warmup = default_warmup(duration, cycle) if request.warmup is None else request.warmup
    if warmup >= duration:
        raise InputError(
            f"--warmup takes up the whole test of {format_duration(duration)}; "
            "shorten it, or give a longer --duration"
        )
    share = weight / weight.sum()
    return Design(
        policies=request.policies,
        metric=request.metric,
        budget=budget,
        warmup=warmup,
        duration=duration,
        seed=secrets.randbits(31) if settings.seed is None else settings.seed,
        pages=len(pages),
        effective_pages=float(1 / (share @ share)),
        probe_rate=probe_rate,
        load=load,
        settings=worth_remembering(settings),
        command=request.digest(),
    )


def _what_the_hosts_allow(
    settings: Settings, pages: Sequence[NewPage], weight: Floats, budget: float, arms: int
) -> tuple[float, float]:
    """The requests and the probes a second, as the planner will see it."""
    load = min(budget * arms, settings.ceiling(budget * arms))
    planner = Planner(settings, 0.0, budget=load / arms, cycle=DAY, policies=["uniform"] * arms)
    names = dict.fromkeys(page.host for page in pages)
    hosts = {name: planner.add_host(settings.for_host(name).delay) for name in names}
    planner.add_pages(np.array([hosts[page.host] for page in pages]), weight, checked_at=0.0)
    made = planner.begin_replan(0.0, learn=False).run()
    return min(load, made.reachable), made.probe_rate
