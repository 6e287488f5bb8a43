"""The flags that name a world, which `simulate` and `mock` share."""

from typing import Annotated

from scheduler.cli.options import flag

Trace = Annotated[str | None, flag("FILE", "Replay a CSV of page, time and maybe host, weight.")]
Rates = Annotated[
    str | None, flag("FILE", "A CSV of page, change_rate_per_day and maybe host, weight.")
]
Spread = Annotated[
    float | None,
    flag("NUMBER", "Standard deviation ÷ mean of gamma rates; 0 for equal rates. Default: 2."),
]
Bulk = Annotated[float | None, flag("SHARE", "Share of changes that come in site-wide bulk edits.")]
Spells = Annotated[str | None, flag("DURATION", "Hosts have busy and quiet spells about so long.")]
Drift = Annotated[str | None, flag("DURATION", "A page takes on a new rate about so often.")]
SitemapRecall = Annotated[
    float | None, flag("SHARE", "Each host has a sitemap that shows this share of its changes.")
]
SitemapPrecision = Annotated[
    float | None, flag("SHARE", "The share of the moves of its dates that are changes.")
]
SitemapLie = Annotated[
    str | None, flag("NAME", "now: every date is always now. frozen: no date ever moves.")
]
SitemapLieAfter = Annotated[str | None, flag("DURATION", "It begins to lie after so long.")]
