"""Compare policies in virtual time.

Durations are seconds, `timedelta`s or text like `"7d"`. Rates are per second, or text like
`"5000/day"`. Input that cannot be used raises `InputError`, which is a `ValueError`.
"""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError

from scheduler.api.tallies import (
    SCORED_BLOCKS,
    PolicyDifference,
    PolicyResult,
    Tally,
    difference_of,
    stretches_in,
)
from scheduler.core.snapshot import Floats
from scheduler.errors import InputError
from scheduler.inputs.text_files import FileName
from scheduler.lab import simulator
from scheduler.lab.recipes import Defaults, choose_world
from scheduler.lab.sitemaps import SitemapQuality
from scheduler.lab.worlds import World
from scheduler.plugins import check_policy, is_policy, policy_choices
from scheduler.setting_types import Count, Duration, Span, policy_name
from scheduler.settings import Objective, Order, SyncPoints, make_settings
from scheduler.units import DAY, format_duration, parse_rate

_DEFAULT_WORLD = Defaults(pages=500, mean_rate=1 / DAY, spread=2.0, hosts=1)
_DEFAULT_CYCLES = 60
_DEFAULT_SEEDS = 3
_MOST_EVENTS = 1e10
_MOST_CYCLES = 1e6
_MOST_RUNS = 100_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Simulation:
    """What `simulate` found: each policy's result, and the differences between them."""

    world: str  # in words
    pages: int
    budget: float  # requests a second
    duration: float
    warmup: float
    seeds: int
    results: tuple[PolicyResult, ...]
    differences: tuple[PolicyDifference, ...]  # of each later policy from the first
    warnings: tuple[str, ...]


def _rate(value: object) -> object:
    return parse_rate(value) if isinstance(value, str) else value


_ChangeRate = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_rate)]


def _page_rates(rates: FileName | Iterable[float | str] | None) -> FileName | Floats | None:
    if rates is None or isinstance(rates, str | os.PathLike):
        return rates
    try:
        listed = TypeAdapter(list[_ChangeRate]).validate_python(rates)
    except ValidationError as error:
        place = "".join(f"[{part}]" for part in error.errors()[0]["loc"])
        raise InputError(
            f'rates{place} cannot be used; give a file, or rates like ["2/day", "1/week"]'
        ) from None
    if not listed:
        raise InputError("rates is empty; give one for each page")
    return np.array(listed)


class _SimulationFlags(BaseModel):
    """The options of `simulate` that are not settings, parsed and checked."""

    pages: Count | None
    mean_rate: _ChangeRate | None
    spread: float | None
    hosts: Count | None
    bulk: float | None
    spells: Span | None
    drift: Span | None
    sitemap_recall: float | None
    sitemap_precision: float | None
    sitemap_lie: str | None
    sitemap_lie_after: Duration | None
    start: Duration
    once_every: Span | None
    duration: Span | None
    warmup: Duration | None
    seeds: Annotated[int, Field(ge=1, le=100_000)] | None
    seed: Annotated[int, Field(ge=0)]


def simulate(
    *,
    policies: Sequence[str] = ("uniform", "proportional", "optimal"),
    trace: str | os.PathLike[str] | None = None,
    rates: str | os.PathLike[str] | Iterable[float | str] | None = None,
    pages: int | None = None,
    mean_rate: float | str | None = None,
    spread: float | None = None,
    hosts: int | None = None,
    bulk: float | None = None,
    spells: float | str | timedelta | None = None,
    drift: float | str | timedelta | None = None,
    sitemap_recall: float | None = None,
    sitemap_precision: float | None = None,
    sitemap_lie: str | None = None,
    sitemap_lie_after: float | str | timedelta | None = None,
    budget: float | str | None = None,
    start: float | str | timedelta = 0,
    duration: float | str | timedelta | None = None,
    warmup: float | str | timedelta | None = None,
    seeds: int | None = None,
    seed: int = 0,
    once_every: float | str | timedelta | None = None,
    known_rates: bool = False,
    last_modified: bool = False,
    objective: Objective = "freshness",
    order: Order = "fixed",
    sync_points: SyncPoints = "even",
    sync_period: float | str | timedelta = "1d",
    save_up: float | str | timedelta = 0,
    max_rate: float | str | None = None,
    host_delay: float | str | timedelta = 0,
    max_interval: float | str | timedelta | None = None,
    probe_share: float = 0.0,
    progress: Callable[[float], None] | None = None,
) -> Simulation:
    """Run each policy on the same worlds, and give its exact freshness and age.

    The world is a `trace` file, `rates` (a file, or one for each page), or `pages` with gamma
    rates. The options are those of `recrawl simulate`. `progress` is called with the share of the
    work done.

    >>> result = simulate(policies=["uniform"], spread=0, mean_rate="1/day", seeds=1)
    >>> round(result.results[0].freshness, 2)
    0.63
    """
    names = _policy_names(policies)
    options = _validated(
        pages=pages,
        mean_rate=mean_rate,
        spread=spread,
        hosts=hosts,
        bulk=bulk,
        spells=spells,
        drift=drift,
        sitemap_recall=sitemap_recall,
        sitemap_precision=sitemap_precision,
        sitemap_lie=sitemap_lie,
        sitemap_lie_after=sitemap_lie_after,
        start=start,
        once_every=once_every,
        duration=duration,
        warmup=warmup,
        seeds=seeds,
        seed=seed,
    )
    settings = make_settings(
        {
            "budget": budget,
            "objective": objective,
            "order": order,
            "sync_points": sync_points,
            "sync_period": sync_period,
            "save_up": save_up,
            "max_rate": max_rate,
            "host_delay": host_delay,
            "max_interval": max_interval,
            "probe_share": probe_share,
        }
    )
    shape = options.model_dump(
        exclude={"start", "once_every", "duration", "warmup", "seeds", "seed"}
    )
    sitemaps = SitemapQuality.of(
        *(shape.pop(f"sitemap_{name}") for name in ("recall", "precision", "lie", "lie_after"))
    )
    recipe = choose_world(_DEFAULT_WORLD, trace=trace, rates=_page_rates(rates), **shape)
    recipe = recipe.starting_at(options.start)
    world = recipe.build(options.seed)
    recorded = world.recorded
    pace = simulator.budget_of(world, settings)
    length, skipped = _lengths(world, pace, options)
    repeats = options.seeds or (1 if recorded else _DEFAULT_SEEDS)

    early = min(math.ceil(SCORED_BLOCKS * skipped / (length - skipped)), 2 * SCORED_BLOCKS)
    edges = np.append(
        np.linspace(0, skipped, early, endpoint=False),
        np.linspace(skipped, length, SCORED_BLOCKS + 1),
    )
    tallies = {name: Tally(skipped) for name in names}
    done = 0

    def advance(share: float) -> None:
        if progress:
            progress((done + share) / (repeats * len(names)))

    for number in range(options.seed, options.seed + repeats):
        world = world if number == options.seed else recipe.build(number)
        for name, tally in tallies.items():
            chosen = settings.model_copy(update={"policy": name, "seed": number})
            tally.add(
                simulator.run(
                    world,
                    chosen,
                    edges,
                    known_rates=known_rates,
                    last_modified=last_modified,
                    sitemaps=sitemaps,
                    once_every=options.once_every,
                    progress=advance,
                )
            )
            done += 1

    stretches = stretches_in((length - skipped) * pace / world.pages) if recorded else None
    results = tuple(tally.result(name, edges, stretches) for name, tally in tallies.items())
    return Simulation(
        world=recipe.description + (f", with {sitemaps.describe()}" if sitemaps else ""),
        pages=world.pages,
        budget=pace,
        duration=length,
        warmup=skipped,
        seeds=repeats,
        results=results,
        differences=tuple(difference_of(names[0], b, tallies, stretches) for b in names[1:]),
        warnings=tuple(_warnings(world, length, pace, results, saving=settings.save_up > 0)),
    )


def _policy_names(policies: Sequence[str]) -> list[str]:
    given = policies.split(",") if isinstance(policies, str) else policies
    try:
        names = [policy_name(str(name)) for name in given]
    except ValueError as error:
        raise InputError(f"policy: {error}") from None
    for name in names or [""]:
        if not is_policy(name):
            known = ", ".join([*policy_choices(), "package.module:Class"])
            raise InputError(f"policy: {name!r} is not a policy; choose from {known}")
        check_policy(name)
        if names.count(name) > 1:
            raise InputError(f"policy: {name} is named twice; name it once")
    return names


def _validated(**values: object) -> _SimulationFlags:
    try:
        return _SimulationFlags.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        message = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise InputError(f"{str(first['loc'][0]).replace('_', '-')}: {message}") from None


def _lengths(world: World, budget: float, options: _SimulationFlags) -> tuple[float, float]:
    """The duration and the warm-up."""
    cycle, recorded = world.pages / budget, world.recorded
    duration = options.duration or (world.end if recorded else _DEFAULT_CYCLES * cycle)
    if not duration:
        raise InputError("the trace has no change after its start; say how long with --duration")
    warmup = (0.0 if recorded else duration / 3) if options.warmup is None else options.warmup
    if warmup >= duration * (1 - 1e-9):
        raise InputError(
            f"a warm-up of {format_duration(warmup)} leaves nothing of a run of "
            f"{format_duration(duration)}; shorten it, or lengthen --duration"
        )
    if options.once_every and not 2 <= duration / options.once_every <= _MOST_RUNS:
        raise InputError(
            f"once-every: that makes {duration / options.once_every:.2g} runs in "
            f"{format_duration(duration)}; there should be from 2 to {_MOST_RUNS:,}"
        )
    events = duration * budget + min(duration, world.end) * world.pace
    if not (events <= _MOST_EVENTS and duration / cycle <= _MOST_CYCLES):
        raise InputError(
            f"{events:.2g} visits and changes in {duration / cycle:.2g} cycles are too many to "
            "simulate; check the units of --budget, --duration and the world's flags"
        )
    return duration, warmup


def _warnings(
    world: World, duration: float, budget: float, results: Sequence[PolicyResult], *, saving: bool
) -> list[str]:
    warnings = []
    if duration > 1.1 * world.end:
        warnings.append(
            f"The trace's last change is at {format_duration(world.end)}. "
            "After that nothing changes, which flatters every policy."
        )
    allowed = budget * duration
    if allowed < world.pages:
        warnings.append(
            f"In {format_duration(duration)} the budget does not reach each page once, so this "
            "says little about the policies; raise --budget, or simulate a longer time."
        )
    short = [result for result in results if result.requests < 0.95 * allowed - 2]
    if short and not saving:
        spent = ", ".join(f"{each.policy} {each.requests / allowed:.0%}" for each in short)
        warnings.append(
            f"Not all of the budget was spent ({spent}): "
            "--host-delay or --max-rate forbids more, or no page is worth more."
        )
    return warnings
