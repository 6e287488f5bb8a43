"""Flags that several commands share. None means "not given", so other sources of settings apply.

A setting's flag is text even where it holds a number, so that it can also hold `default`.
"""

from typing import Annotated, Any

import typer


def flag(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, show_default=False)


Db = Annotated[str | None, flag("FILE|URL", "A file or a SQLAlchemy URL. Default: recrawl.db.")]
Config = Annotated[str | None, flag("FILE", "The settings file. Default: recrawl.toml.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

Budget = Annotated[
    str | None, flag("RATE", "Requests to spend, like 5000/day. Default: one a page a day.")
]
Objective = Annotated[str | None, flag("NAME", "freshness (the default) or age.")]
Order = Annotated[str | None, flag("NAME", "fixed (the default), random or purely-random.")]
SyncPoints = Annotated[str | None, flag("NAME", "even (the default), start or mostly-start.")]
SyncPeriod = Annotated[str | None, flag("DURATION", "The period of --sync-points. Default: 1d.")]
SaveUp = Annotated[
    str | None, flag("DURATION", "How much unspent budget may be kept for later. Default: 0.")
]
FirstPass = Annotated[
    str | None, flag("NAME", "First copies come now (the default), or paced by the budget.")
]
MaxRate = Annotated[
    str | None,
    flag("RATE", "Ceiling on all requests. Default: the larger of 50/s and twice the budget."),
]
HostDelay = Annotated[
    str | None, flag("DURATION", "Least gap between requests to a host. Default: 1s; simulated, 0.")
]
HostConcurrency = Annotated[
    str | None, flag("N", "Requests in flight to a host whose delay is 0. Default: 8.")
]
MaxInterval = Annotated[
    str | None, flag("DURATION", "Longest wait for any page, or none. Default: 10 cycles.")
]
ProbeShare = Annotated[
    str | None, flag("SHARE", "Share of the budget spent on probes. Default: 0.05; simulated, 0.")
]
Seed = Annotated[str | None, flag("N", "Seed of the random draws.")]

Concurrency = Annotated[str | None, flag("N", "Requests in flight in all. Default: 100.")]
UserAgent = Annotated[str | None, flag("TEXT", "Say who you are, and how to reach you.")]
Timeout = Annotated[str | None, flag("DURATION", "Deadline of one request. Default: 30s.")]
MaxSize = Annotated[str | None, flag("SIZE", "Largest body to accept. Default: 10MB.")]
Compare = Annotated[
    str | None, flag("NAME", "What must differ for a change: main (the default), text or bytes.")
]
AllowPrivate = Annotated[
    bool | None,
    typer.Option("--allow-private", help="Follow public hosts' links to private addresses."),
]
