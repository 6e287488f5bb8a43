"""Read a table of known change rates: `page`, `change_rate_per_day`, maybe `weight` and `host`."""

from typing import NamedTuple

import numpy as np

from scheduler.errors import InputError
from scheduler.inputs.cells import page_name
from scheduler.inputs.tables import open_table, quoted
from scheduler.inputs.text_files import FileName
from scheduler.model.closed_forms import Floats
from scheduler.model.market import Indexes
from scheduler.units import DAY
from scheduler.urls import host_of, try_normalise

_RATE = "change_rate_per_day"
_LARGEST = 1e15  # for a rate or a weight; sums and squares of more could overflow


class Rates(NamedTuple):
    """The pages of a rates file, with their change rates, weights and hosts."""

    pages: list[str]
    rate: Floats  # changes a second
    weight: Floats
    host: Indexes  # into `hosts`
    hosts: list[str]


def read_rates(path: FileName) -> Rates:
    """A page without a host is on its URL's, or else on one host with the name ""."""
    lines: dict[str, int] = {}
    host_numbers: dict[str, int] = {}
    rates, weights, hosts = [], [], []
    with open_table(path, ("page", _RATE), optional=("weight", "host")) as table:

        def number(text: str, line: int, column: str) -> float:
            if (value := table.number(text, line, column)) > _LARGEST:
                raise table.error(line, f"{column} {quoted(text)} is too large; the most is 1e15")
            return value

        for line, (page, rate, weight, host) in table:
            if not (page := page_name(page)):
                raise table.error(line, "page is empty; give a name or a URL")
            if (first := lines.setdefault(page, line)) != line:
                raise table.error(line, f"page {quoted(page)} is on line {first} too; keep one")
            rates.append(number(rate, line, _RATE))
            weights.append(number(weight, line, "weight") if weight else 1.0)
            hosts.append(
                host_numbers.setdefault(page_name(host).lower() or _host(page), len(host_numbers))
            )
        if not lines:
            raise InputError(f"{table.name} has no pages; add rows below its header")
        if not any(weights):
            raise InputError(f"{table.name}: every weight is 0; give some page more")
    return Rates(
        list(lines),
        np.array(rates) / DAY,
        np.array(weights),
        np.array(hosts, dtype=np.intp),
        list(host_numbers),
    )


def _host(page: str) -> str:
    url = try_normalise(page) if "://" in page else None
    return host_of(url) if url else ""
