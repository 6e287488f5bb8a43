"""Which tables of the settings bear on a page, and what each of them says."""

from bisect import bisect_left
from math import inf
from typing import Any, TypedDict

from xxhash import xxh3_64_hexdigest

from scheduler.rules import PageRules
from scheduler.setting_types import PageSettings, StoredRule
from scheduler.settings import Settings
from scheduler.units import format_duration
from store.reads.pages import PageRow


class AppliedRule(TypedDict):
    """A rule, a host's table or a page's own columns, as it applies to one page."""

    name: str  # like "rule 2", which counts the rules of the settings file from 1
    match: str
    sets: dict[str, Any]  # as it would be written in the file


def all_rules(settings: Settings) -> tuple[list[AppliedRule], list[AppliedRule]]:
    """Those of the settings file, with the hosts' tables first, and those of the database."""
    tables = [("host's table", name, _page_keys(table)) for name, table in settings.hosts.items()]
    rules = [_named(settings, place) for place in range(len(settings.rules))]
    in_file = _count_in_file(settings)
    tables = [table for table in tables if table[2]]
    return _listed(tables + rules[:in_file]), _listed(rules[in_file:])


def rule_mark(rule: StoredRule) -> str:
    """Names a stored rule by what it says."""
    return xxh3_64_hexdigest(rule.model_dump_json().encode())


def rules_that_apply(page: PageRow, effective: PageRules, settings: Settings) -> list[AppliedRule]:
    found = [("host's table", page.host, _page_keys(settings.for_host(page.host)))]
    found += [_named(settings, place) for place in effective.applied]
    own = {
        "every": page.every and format_duration(page.every),
        "tags": page.tags and page.tags.split(","),
        "select": page.selector and [page.selector],
    }
    found.append(("as added", page.url, {key: value for key, value in own.items() if value}))
    return [rule for rule in _listed(found) if rule["sets"]]


def _named(settings: Settings, place: int) -> tuple[str, str, dict[str, Any]]:
    in_file, rule = _count_in_file(settings), settings.rules[place]
    name = f"rule {place + 1}" if place < in_file else f"stored rule {place + 1 - in_file}"
    return name, rule.match, _page_keys(rule)


def _count_in_file(settings: Settings) -> int:
    """The stored rules come last."""
    return bisect_left(settings.rules, True, key=lambda rule: isinstance(rule, StoredRule))


def _listed(found: list[tuple[str, str, dict[str, Any]]]) -> list[AppliedRule]:
    return [{"name": name, "match": match, "sets": sets} for name, match, sets in found]


def _page_keys(table: PageSettings) -> dict[str, Any]:
    """Never a host's headers or login."""
    given = table.model_dump(include=table.model_fields_set.intersection(PageRules._fields))
    if every := given.get("every"):
        given["every"] = "none" if every == inf else format_duration(every)
    return {key: list(value) if isinstance(value, tuple) else value for key, value in given.items()}
