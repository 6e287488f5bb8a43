"""What applies to one page: its host's table, the `[[rules]]` and its own columns, merged."""

from collections import defaultdict
from typing import Any, NamedTuple, Protocol

from scheduler.globs import Glob
from scheduler.setting_types import Compare, PageSettings, StoredRule, Watched
from scheduler.settings import Settings
from scheduler.urls import host_of

_MOST_CACHED = 10_000


class PageRules(NamedTuple):
    """How one page is to be fetched, scheduled and compared."""

    compare: Compare = "main"
    select: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    watch: tuple[Watched, ...] = ()
    render: bool = False
    every: float | None = None  # a sure interval, in seconds
    weight: float | None = None  # None: the weight that the page was added with
    tags: tuple[str, ...] = ()
    applied: tuple[int, ...] = ()  # the places in `RuleBook.rules` of those that match

    def weight_or(self, own: float) -> float:
        return own if self.weight is None else self.weight


class RuledPage(Protocol):
    """A stored page's URL, and the columns that it was added with."""

    @property
    def url(self) -> str: ...
    @property
    def every(self) -> float | None: ...
    @property
    def tags(self) -> str | None: ...
    @property
    def selector(self) -> str | None: ...


class RuleBook:
    """Gives each page's effective rules.

    From the lowest rank to the highest: the crawl's settings, the host's table, each matching rule
    in turn, and the page's own columns. A key replaces what a lower rank gave, but tags add up,
    and so does what a stored rule leaves out.
    """

    def __init__(self, settings: Settings) -> None:
        self.replace(settings)

    def replace(self, settings: Settings) -> None:
        """In place, so that all the parts of a run see the new rules at once."""
        self._settings, self.rules = settings, (rules := settings.rules)
        self.weights = tuple((r.match, r.weight) for r in rules if r.weight is not None)
        self.intervals = tuple((r.match, r.every) for r in rules if r.every is not None)
        # A long list of rules most often names pages or hosts, so few need to be tried.
        self._by_url_or_host: dict[str | None, list[tuple[int, Glob]]] = defaultdict(list)
        for place, rule in enumerate(rules):
            glob = Glob(rule.match)
            key = glob.host if "*" in glob.pattern else glob.pattern
            self._by_url_or_host[key].append((place, glob))
        self._merged: dict[tuple[str | None, tuple[int, ...]], PageRules] = {}
        self._for_all = None if rules or settings.hosts else self._merge("", ())

    def for_url(self, url: str) -> PageRules:
        """For a page with no columns of its own."""
        if self._for_all:
            return self._for_all
        host, applied = host_of(url), []
        for key in (url, host, None):
            for place, glob in self._by_url_or_host.get(key, ()):
                if glob.matches(url):
                    applied.append(place)
        case = (host if host in self._settings.hosts else None, tuple(sorted(applied)))
        if (merged := self._merged.get(case)) is None:
            if len(self._merged) >= _MOST_CACHED:
                self._merged.clear()
            merged = self._merged[case] = self._merge(host, case[1])
        return merged

    def for_page(self, page: RuledPage) -> PageRules:
        rules = self.for_url(page.url)
        if page.every or page.tags or page.selector:
            return rules._replace(
                every=page.every or rules.every,
                tags=tuple(sorted({*rules.tags, *(page.tags or "").split(",")} - {""})),
                select=(page.selector,) if page.selector else rules.select,
            )
        return rules

    def _merge(self, host: str, applied: tuple[int, ...]) -> PageRules:
        rules = [self.rules[place] for place in applied]
        layers: list[PageSettings] = [self._settings.for_host(host), *rules]
        values: dict[str, Any] = {"compare": self._settings.compare}
        for layer in layers:
            for key in layer.model_fields_set.intersection(PageRules._fields):
                if (value := getattr(layer, key)) is not None:
                    adds = isinstance(layer, StoredRule) and key in ("exclude", "ignore")
                    values[key] = (*values.get(key, ()), *value) if adds else value
        if values.get("every") == float("inf"):  # "none", which lifts an earlier rule's
            del values["every"]
        values["tags"] = tuple(sorted({tag for rule in rules for tag in rule.tags}))
        return PageRules(**values, applied=applied)
