"""Which tables of the settings bear on a page, and what each of them says."""

from math import inf
from typing import Any, TypedDict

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


def rules_that_apply(page: PageRow, effective: PageRules, settings: Settings) -> list[AppliedRule]:
    found = [("host's table", page.host, _page_keys(settings.for_host(page.host)))]
    in_file = sum(not isinstance(rule, StoredRule) for rule in settings.rules)
    for place in effective.applied:
        name = f"rule {place + 1}" if place < in_file else f"stored rule {place + 1 - in_file}"
        found.append((name, settings.rules[place].match, _page_keys(settings.rules[place])))
    own = {
        "every": page.every and format_duration(page.every),
        "tags": page.tags and page.tags.split(","),
        "select": page.selector and [page.selector],
    }
    found.append(("as added", page.url, {key: value for key, value in own.items() if value}))
    return [{"name": name, "match": match, "sets": sets} for name, match, sets in found if sets]


def _page_keys(table: PageSettings) -> dict[str, Any]:
    """Never a host's headers or login."""
    given = table.model_dump(include=table.model_fields_set.intersection(PageRules._fields))
    if every := given.get("every"):
        given["every"] = "none" if every == inf else format_duration(every)
    return {key: list(value) if isinstance(value, tuple) else value for key, value in given.items()}
