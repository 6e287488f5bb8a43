"""Every setting, declared once.

Its flag, help, RECRAWL_* variable, key in recrawl.toml and validation follow from its entry in
`SettingTable`, and tests hold docs/reference.md and `Crawler`'s options against it. `--help` reads
this module, so it must not import pydantic: `settings.py` resolves the types.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from scheduler.units import DAY

if TYPE_CHECKING:
    from scheduler import setting_types as kinds

PRODUCT_TOKEN = "recrawl"
VERSION = "0.1.0"


class Setting(NamedTuple):
    """What there is to say about one setting besides its type."""

    default: object
    metavar: str  # empty for a switch; a NAME is one of some choices, and a RATE needs its unit
    meaning: str
    shown_default: str
    fine_print: str = ""  # for the reference alone
    commands: str = "run ab"  # those that have it as a flag
    remembered: bool = True  # never what is secret, loosens a guard or describes one run only
    secret: bool = False  # the file may give it as ${NAME}
    fixed_in_test: bool = False  # it holds from the start of an A/B test to its end

    def __set_name__(self, table: type, name: str) -> None:
        SETTINGS[name] = self
        setattr(table, name, self.default)


SETTINGS: dict[str, Setting] = {}
setting: Any = Setting  # so that an entry may have the type of its value

_SIMULATED = "run next ab simulate"
_PLANNED = "run next ab simulate plan"


class SettingTable:
    """The type and description of every setting. A default of None is worked out later."""

    budget: kinds.Rate | None = setting(
        None,
        "RATE",
        "Requests to spend, like `5000/day`",
        "one a page a day",
        commands=_PLANNED,
        fixed_in_test=True,
    )
    policy: kinds.PolicyName = setting(
        "optimal",
        "NAME",
        "`optimal`, `uniform`, `proportional`, `optimal-point`, `nutch`, `stormcrawler`, "
        "or a plug-in like `package.module:Class`",
        "`optimal`",
        "See [policies](policies.md)",
        commands="run next plan",
    )
    objective: kinds.Objective = setting(
        "freshness",
        "NAME",
        "`freshness` or `age`",
        "`freshness`",
        commands=_PLANNED,
        fixed_in_test=True,
    )
    order: kinds.Order = setting(
        "fixed",
        "NAME",
        "`fixed`, `random` or `purely-random`",
        "`fixed`",
        commands=f"{_PLANNED} model",
        fixed_in_test=True,
    )
    sync_points: kinds.SyncPoints = setting(
        "even",
        "NAME",
        "`even`, `start` or `mostly-start`",
        "`even`",
        commands=_SIMULATED,
        fixed_in_test=True,
    )
    sync_period: kinds.Span = setting(
        DAY,
        "DURATION",
        "The period of `--sync-points`",
        "`1d`",
        commands=_SIMULATED,
        fixed_in_test=True,
    )
    save_up: kinds.Duration = setting(
        0.0,
        "DURATION",
        "How much unspent budget may be kept for later",
        "`0`",
        commands=_SIMULATED,
        fixed_in_test=True,
    )
    first_pass: Literal["now", "paced"] = setting(
        "now",
        "NAME",
        "First copies come `now`, or `paced` by the budget",
        "`now`",
        commands=_SIMULATED,
        fixed_in_test=True,
    )
    find_sitemaps: Literal["on", "off"] = setting(
        "on",
        "NAME",
        "Whether `optimal` looks for the sitemaps of listed pages' hosts: `on` or `off`",
        "`on`",
        "See [signals](signals.md)",
        fixed_in_test=True,
    )
    max_interval: kinds.Limit | None = setting(
        None,
        "DURATION",
        "The longest wait for any page, or `none`",
        "10 cycles",
        "Where the hosts' delays make a round of all pages slow, "
        "the default is at least three such rounds",
        commands=_PLANNED,
        fixed_in_test=True,
    )
    probe_share: kinds.Share = setting(
        0.05,
        "SHARE",
        "The share of the budget spent on probes; `0` for none",
        "`0.05`",
        commands=_SIMULATED,
        fixed_in_test=True,
    )
    seed: kinds.Seed | None = setting(
        None,
        "N",
        "Seeds the probes and the random orders",
        "random",
        commands=_SIMULATED,
        remembered=False,
        fixed_in_test=True,
    )

    max_rate: kinds.Rate | None = setting(
        None,
        "RATE",
        "The ceiling on all requests",
        "the larger of `50/s` and twice the budget of all arms",
        commands=_SIMULATED,
    )
    address_rate: kinds.Rate | None = setting(
        None,
        "RATE",
        "The ceiling on the requests to one public address, whatever their host names",
        "`10/s`, or what a host's delay allows if that is more",
        "See [politeness](crawling.md#many-hosts-on-one-server)",
    )
    address_rate_private: bool = setting(
        False, "", "Apply `address_rate` to loopback and private addresses too", "off", commands=""
    )
    host_delay: kinds.Duration = setting(
        1.0, "DURATION", "The least gap between requests to a host", "`1s`", commands=_PLANNED
    )
    host_concurrency: kinds.Count = setting(
        8, "N", "Requests in flight to a host whose delay is 0", "`8`", commands=_SIMULATED
    )
    concurrency: kinds.Count = setting(100, "N", "Requests in flight in all", "`100`")
    user_agent: kinds.HeaderText = setting(
        f"{PRODUCT_TOKEN}/{VERSION}",
        "TEXT",
        "Say who you are, and how to reach you",
        "`recrawl/` and the version",
        "Its product name also picks the group in robots.txt",
    )
    timeout: kinds.Span = setting(30.0, "DURATION", "The deadline of a whole request", "`30s`")
    max_size: kinds.Size = setting(10_000_000, "SIZE", "The largest body, once decoded", "`10MB`")
    compare: kinds.Compare = setting(
        "main",
        "NAME",
        "What must differ for a change: the `main` content, the same `unordered`, all visible "
        "`text`, or the `bytes`",
        "`main`",
        commands="run next ab",
        fixed_in_test=True,
    )
    allow_private: bool = setting(
        False,
        "",
        "Follow public hosts' redirects and links to private addresses",
        "off",
        remembered=False,
    )
    browser: str | None = setting(
        None,
        "",
        "The Chromium or Chrome for [pages that need a browser](browser.md)",
        "one on the PATH",
        commands="",
        remembered=False,
    )
    browser_sandbox: bool = setting(
        True, "", "Run the browser in its sandbox", "on", commands="", remembered=False
    )
    browser_skip: kinds.UrlPatterns = setting(
        (),
        "",
        "Patterns of URLs that a rendered page may not request",
        "none",
        commands="",
        remembered=False,
    )
    hosts: dict[str, kinds.HostSettings] = setting(
        {}, "", "Tables for [single hosts](#single-hosts)", "none", commands="", remembered=False
    )
    rules: tuple[kinds.Rule, ...] = setting(
        (), "", "[Rules](#rules) for any set of pages", "none", commands="", remembered=False
    )

    keep_visits: kinds.Count = setting(
        100,
        "N",
        "Visits kept in a page's history",
        "`100`",
        "See [retention](operation.md#retention)",
        commands="run",
    )
    keep_versions: kinds.Count = setting(5, "N", "Bodies kept of a page", "`5`", commands="run")
    keep_events: kinds.Count | None = setting(
        None,
        "N",
        "The length of the change feed",
        "the larger of 100,000 and 10 for each page",
        commands="run",
    )
    lease: kinds.Span = setting(
        30.0, "DURATION", "How long a silent worker keeps its hosts", "`30s`", commands="run"
    )

    duration: kinds.Span | None = setting(
        None, "DURATION", "How long to run", "until stopped", remembered=False, fixed_in_test=True
    )
    serve: str | None = setting(
        None,
        "HOST:PORT",
        "Serve the dashboard and metrics at this address",
        "off",
        remembered=False,
    )
    webhook: kinds.Secret | None = setting(
        None,
        "URL",
        "POST each change here, signed with `RECRAWL_WEBHOOK_SECRET`",
        "off",
        commands="run",
        remembered=False,
        secret=True,  # the URL itself often holds a token
    )
    webhook_secret: kinds.Secret | None = setting(
        None,
        "",
        "The key to sign the webhook's messages with",
        "none",
        commands="",
        remembered=False,
        secret=True,
    )
    alerts: tuple[kinds.Alert, ...] = setting(
        (), "", "[Alerts](alerts.md) by mail or chat", "none", commands="", remembered=False
    )
    log_format: Literal["text", "json"] = setting(
        "text",
        "NAME",
        "`text` or `json`",
        "`text`",
        "`json` writes one object a line, with `time`, `level`, `message` "
        "and a progress line's figures",
        remembered=False,
    )
