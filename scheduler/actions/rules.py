"""Adding and deleting the rules that are kept in the database. A run takes them up as it goes."""

import threading
from collections.abc import Mapping
from typing import Any

from scheduler.errors import InputError
from scheduler.results.applied_rules import rule_mark
from scheduler.results.stored import StoredCrawl, store_rules
from scheduler.setting_types import StoredRule
from store.facts import get_fact

_editing = threading.Lock()


def add_rule(crawl: StoredCrawl, table: Mapping[str, Any]) -> bool:
    """`table` is written as in the file. False if that rule was there already."""
    with _editing:
        tables = get_fact(crawl.db, "rules", [])
        if is_new := table not in tables:
            store_rules(crawl.db, [*tables, table])
    return is_new


def delete_rule(crawl: StoredCrawl, mark: str) -> None:
    """By its `rule_mark` and not by its number, which another deletion may have moved."""
    with _editing:
        tables = get_fact(crawl.db, "rules", [])
        kept = [table for table in tables if rule_mark(StoredRule(**table)) != mark]
        if kept == tables:
            raise InputError("that rule has been deleted already")
        store_rules(crawl.db, kept)
