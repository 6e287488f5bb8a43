"""The `[[alerts]]`: which changes each one wants, and when enough have gathered for a message."""

import asyncio
import hashlib
import logging
import re
from collections import Counter, deque
from time import time as now
from urllib.parse import quote

from scheduler.config import with_variables
from scheduler.globs import Glob
from scheduler.notify.courier import Parcel, Refusal
from scheduler.notify.edits import describe_change
from scheduler.notify.sending import ask_apprise
from scheduler.notify.wording import AlertEntry, Notice
from scheduler.results.changes import CursorPassedError, read_changes
from scheduler.results.selection import tags_of
from scheduler.results.stored import stored_rules
from scheduler.results.types import Change
from scheduler.rules import RuleBook
from scheduler.setting_types import Alert, StoredRule
from scheduler.settings import Settings
from scheduler.urls import without_password
from store.database import Database

# A message goes once the changes pause for this long. Each recent message doubles the pause, so
# that a slow burst is a few messages too, but no change waits longer than _LONGEST_WAIT.
SHORTEST_PAUSE = 2.0
_LONGEST_WAIT = 300.0
_RECENT = 900.0
_MOST_ENTRIES = 200  # the rest are only counted
_MOST_OF_A_PAGE = 3  # so that one busy page leaves room for the others
_BATCH = 100
_PASSWORD_VARIABLE = re.compile(r"(?<=:)\$\{\w+\}(?=@)")

log = logging.getLogger("recrawl")


class _Gathered:
    """The changes that an alert has read from the feed, and not yet sent."""

    def __init__(self, after: int) -> None:
        self.after = self.through = after  # the stretch of ids that it covers
        self.entries: list[AlertEntry] = []
        self.of_page: Counter[str] = Counter()
        self.total = 0
        self.first_time = self.last_time = 0.0

    def has_room_for(self, url: str) -> bool:
        return len(self.entries) < _MOST_ENTRIES and self.of_page[url] < _MOST_OF_A_PAGE

    def add(self, count: int, when: float, entry: AlertEntry | None = None) -> None:
        self.last_time = min(when, now())  # another worker's clock may be ahead
        if not self.total:
            self.first_time = self.last_time
        self.total += count
        if entry and self.has_room_for(entry.url):
            self.entries.append(entry)
            self.of_page[entry.url] += 1


class AlertTarget:
    """Gathers the changes that one alert asks for, and sends them as one message."""

    tries = 1  # of several recipients some may have taken it, and would get it again
    grace = 5.0

    def __init__(self, alert: Alert, number: int, fact: str, settings: Settings) -> None:
        self._alert, self._settings = alert, settings
        self._globs = [Glob(pattern) for pattern in alert.match]
        self._url = _filled(alert.to.get_secret_value(), f"alert {number}: ")
        service = re.match(r"[A-Za-z0-9]{1,20}(?=://)", self._url)
        self.name = f"alert {number} ({service[0]})" if service else f"alert {number}"
        self.fact = fact
        self._gathered = _Gathered(-1)
        self._sent_at: deque[float] = deque(maxlen=10)

    async def due(self, db: Database, after: int, *, hurry: bool) -> list[Parcel[Notice]]:
        if self._gathered.after != after:
            self._gathered = _Gathered(after)
        gathered = self._gathered
        while await asyncio.to_thread(self._gather, db, gathered) and gathered.total:
            pass
        if not gathered.total:
            return [Parcel(gathered.through, None)] if gathered.through > after else []
        if now() < self._due_at(gathered, hurry):
            return []
        return [Parcel(gathered.through, Notice(gathered.entries, gathered.total), gathered.total)]

    async def send(self, content: Notice) -> Refusal | None:
        refusal = await ask_apprise(self._url, content)
        if refusal is None or refusal.lasting:
            self._sent_at.append(now())
        return refusal

    async def check(self) -> Refusal | None:
        """Whether Apprise can use the URL. Nothing is sent."""
        return await ask_apprise(self._url, None)

    def _due_at(self, gathered: _Gathered, hurry: bool) -> float:
        if self._alert.digest:
            return gathered.first_time + self._alert.digest
        if hurry:
            return 0.0
        recent = sum(when > now() - _RECENT for when in self._sent_at)
        pause = SHORTEST_PAUSE * (1 << recent)
        return min(gathered.last_time + pause, gathered.first_time + _LONGEST_WAIT)

    def _gather(self, db: Database, gathered: _Gathered) -> bool:
        """Read on in the feed. True if there may be more."""
        try:
            changes = read_changes(db, after=gathered.through, limit=_BATCH)
        except CursorPassedError as error:
            log.warning("%s: retention dropped changes before they were sent", self.name)
            gathered.add(error.resume_after - gathered.through, now())
            gathered.through = error.resume_after
            return True
        wanted = [change for change in changes if self._wants(change)]
        settings = _with_todays_rules(self._settings, db) if wanted else self._settings
        if wanted and (tags := set(self._alert.tags)):
            found = tags_of(db, RuleBook(settings), {change.url for change in wanted})
            wanted = [change for change in wanted if tags.intersection(found.get(change.url, ()))]
        for change in wanted:
            entry, words = None, self._alert.contains
            if words or gathered.has_room_for(change.url):
                entry = describe_change(db, settings, change, words)
            if entry or not words:
                gathered.add(1, change.time.timestamp(), entry)
        if changes:
            gathered.through = changes[-1].id
        return len(changes) == _BATCH

    def _wants(self, change: Change) -> bool:
        return change.kind in self._alert.kinds and (
            not self._globs or any(glob.matches(change.url) for glob in self._globs)
        )


def alert_targets(settings: Settings) -> list[AlertTarget]:
    """A cursor goes by the `to` as it is written, so a new value of a ${NAME} keeps it."""
    targets, seen = [], Counter[str]()
    for number, alert in enumerate(settings.alerts, 1):
        written = without_password(alert.to.get_secret_value())
        key = hashlib.sha256(written.encode(errors="replace")).hexdigest()[:8]
        seen[key] += 1
        targets.append(AlertTarget(alert, number, f"alert-{key}-{seen[key]}", settings))
    return targets


def _filled(url: str, prefix: str) -> str:
    """A password may hold characters that would end its part of the URL."""
    url = _PASSWORD_VARIABLE.sub(
        lambda found: quote(str(with_variables(found[0], prefix)), safe="%"), url
    )
    return str(with_variables(url, prefix)).strip()


def _with_todays_rules(settings: Settings, db: Database) -> Settings:
    in_file = tuple(rule for rule in settings.rules if not isinstance(rule, StoredRule))
    return settings.model_copy(update={"rules": in_file + stored_rules(db)})
