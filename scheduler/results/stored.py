"""From the names that a user gives to a crawl's database and settings. Every front starts here."""

import threading
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, Self

from scheduler.config import database_target, file_mark, load_settings, worth_remembering
from scheduler.results.status import require_pages
from store.database import Database, open_database
from store.facts import get_fact, set_fact
from store.running import is_running

if TYPE_CHECKING:
    from scheduler.setting_types import StoredRule
    from scheduler.settings import Settings

__all__ = ["Database", "StoredCrawl", "remembered_settings", "store_rules", "stored_rules"]


class Closeable(Protocol):
    """Something that works on a crawl's database until it is closed."""

    def close(self) -> None: ...


class StoredCrawl:
    """A crawl's database, opened at its first use, with the settings that apply to it.

    `options` are settings that outrank every other source. Threads may share one.
    """

    def __init__(
        self,
        db: str | None = None,
        config: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.target = database_target(db, config)
        self.config, self.options = config, dict(options or {})
        self.logins: dict[str, tuple[str, str]] = {}  # by host, from added URLs; never stored
        self.kept: Closeable | None = None  # between calls, and closed with the crawl
        self._db: Database | None = None
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def db(self) -> Database:
        """The database, which must exist."""
        return self.open(create=False)

    def open(self, *, create: bool) -> Database:
        with self._opening:
            self._db = self._db or open_database(self.target, create=create)
            return self._db

    def with_pages(self, *, or_removed: bool = False) -> Database:
        """The database, or an InputError that says why it has nothing to show."""
        require_pages(self.db, or_removed=or_removed)
        return self.db

    @property
    def is_running(self) -> bool:
        return is_running(self.db)

    def close(self) -> None:
        """A later use opens the database again."""
        try:
            if self.kept:
                self.kept.close()
        finally:
            with self._opening:
                db, self._db, self.kept = self._db, None, None
            if db is not None:
                db.close()

    def settings(self, *, fetching: bool = False, **options: object) -> "Settings":
        """What a run would use, were it also given `options`."""
        settings = self.settings_over(remembered_settings(self.db), fetching=fetching, **options)
        return settings.model_copy(update={"rules": settings.rules + stored_rules(self.db)})

    def settings_mark(self) -> object:
        """Cheap to get, and different after any edit of the file or the stored rules."""
        return file_mark(self.config), stored_rules(self.db)

    def settings_over(
        self, remembered: Mapping[str, Any], *, fetching: bool = False, **options: object
    ) -> "Settings":
        """The same with `remembered` in place of the last run's, and so without the database."""
        return load_settings(self.options | options, self.config, remembered, fetching=fetching)

    def remember(self, settings: "Settings") -> None:
        set_fact(self.db, "settings", worth_remembering(settings))


def remembered_settings(db: Database) -> Mapping[str, Any]:
    """What was chosen for the last run."""
    chosen: Mapping[str, Any] = get_fact(db, "settings", {})
    return chosen


def stored_rules(db: Database) -> "tuple[StoredRule, ...]":
    """The rules that are kept in the database. They follow, and so outrank, those of the file."""
    from scheduler.setting_types import StoredRule

    return tuple(StoredRule(**table) for table in get_fact(db, "rules", []))


def store_rules(db: Database, tables: Iterable[Mapping[str, Any]]) -> None:
    """Replace the stored rules with these, which are written as in the file."""
    from scheduler.content.markup import check_selectors
    from scheduler.settings import make_settings

    plain = [dict(table) for table in tables]
    check_selectors(make_settings({"rules": plain}))
    set_fact(db, "rules", plain)
