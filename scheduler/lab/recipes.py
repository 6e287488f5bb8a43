"""From the options that name a world to that world, for any seed."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from scheduler.core.snapshot import Floats
from scheduler.errors import InputError
from scheduler.inputs.rates_file import Rates, read_rates
from scheduler.inputs.text_files import FileName, display_name
from scheduler.lab.traces import read_trace
from scheduler.lab.worlds import SyntheticWorld, Underway, World, deal_hosts, gamma_world
from scheduler.units import format_duration, format_rate


class Recipe(NamedTuple):
    """A kind of world in words, and the function that builds one from a seed."""

    description: str  # a noun phrase
    build: Callable[[int], World]

    def starting_at(self, start: float) -> "Recipe":
        if not start:
            return self
        description = f"{self.description} from {format_duration(start)} on"
        return Recipe(description, lambda seed: Underway(self.build(seed), start))


class Defaults(NamedTuple):
    """The size and rates of a gamma world, where the user gives none."""

    pages: int
    mean_rate: float
    spread: float
    hosts: int


def choose_world(
    defaults: Defaults,
    *,
    trace: FileName | None = None,
    rates: FileName | Floats | None = None,
    pages: int | None = None,
    mean_rate: float | None = None,
    spread: float | None = None,
    hosts: int | None = None,
    bulk: float | None = None,
    spells: float | None = None,
    drift: float | None = None,
) -> Recipe:
    """None means "not given". `hosts` deals the pages out anew, whatever a file says."""
    gamma = {"pages": pages, "mean-rate": mean_rate, "spread": spread}
    if trace is not None:
        _refuse("trace", {"rates": rates, **gamma, "bulk": bulk, "spells": spells, "drift": drift})
        recorded = read_trace(trace)
        if hosts is not None:
            recorded.host, recorded.hosts = deal_hosts(recorded.pages, hosts), hosts
        return Recipe(f"the trace {display_name(trace)}", lambda _: recorded)

    departures = [
        *([f"{bulk:.0%} of changes in bulk edits"] if bulk else []),
        *([f"busy and quiet spells of {format_duration(spells)}"] if spells else []),
        *([f"new rates every {format_duration(drift)}"] if drift else []),
    ]
    note = f" ({', '.join(departures)})" if departures else ""
    if rates is not None:
        _refuse("rates", gamma)
        if isinstance(rates, np.ndarray):
            name = "the given rates"
            given = Rates([], rates, np.ones(len(rates)), np.zeros(len(rates), np.int64), [""])
        else:
            name, given = f"the rates in {display_name(rates)}", read_rates(rates)
        host = given.host if hosts is None else deal_hosts(len(given.rate), hosts)
        return Recipe(
            name + note,
            lambda seed: SyntheticWorld(
                given.rate,
                seed=seed,
                host=host,
                weight=given.weight,
                bulk=bulk or 0.0,
                spells=spells,
                drift=drift,
            ),
        )

    count = defaults.pages if pages is None else pages
    mean = defaults.mean_rate if mean_rate is None else mean_rate
    deviation = defaults.spread if spread is None else spread
    kind = f"gamma rates of mean {format_rate(mean)} and spread {deviation:g}"
    return Recipe(
        (kind if deviation else f"equal rates of {format_rate(mean)}") + note,
        lambda seed: gamma_world(
            count,
            mean,
            deviation,
            hosts=min(defaults.hosts, count) if hosts is None else hosts,
            seed=seed,
            bulk=bulk or 0.0,
            spells=spells,
            drift=drift,
        ),
    )


def _refuse(source: str, others: Mapping[str, object]) -> None:
    for name, value in others.items():
        if value is not None:
            raise InputError(f"--{name} does not go with --{source}; leave one of them out")
