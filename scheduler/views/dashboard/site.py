"""What all the dashboard's views share: the database, the settings and recent results."""

import threading
import time
from contextlib import suppress
from typing import Self

from scheduler.errors import InputError
from scheduler.results.notices.troubles import unfinished_test
from scheduler.results.status import is_on_tickets, read_status
from scheduler.results.stored import Database, StoredCrawl
from scheduler.results.types import Status
from scheduler.settings import Settings
from scheduler.views import wording
from scheduler.views.charts import canvas
from scheduler.views.dashboard.cache import Cache
from scheduler.views.dashboard.captioning import Captioner
from scheduler.views.rendering import Answer, render


class NotFoundError(InputError):
    """The address is well formed, but names nothing in this crawl."""


class Site:
    """What the dashboard's views share: the crawl, and its recent results."""

    def __init__(
        self, target: str, config: str | None, refresh: float, token: str | None = None
    ) -> None:
        self.crawl, self._refresh = StoredCrawl(target, config), refresh
        self.token, self.writable = token, token is not None
        self.captioner, self._settings = Captioner(), Settings()
        self.forget()

    def forget(self) -> None:
        """Drop the recent results, so that what an action did shows at once."""
        refresh = self._refresh
        # One for each kind of work, since a cache makes one result at a time.
        self._statuses = Cache(least=refresh / 5, factor=refresh)
        self.tables = Cache(least=refresh / 5, factor=refresh)
        self.charts = Cache(least=refresh, factor=8 * refresh)
        self.tags = Cache(least=refresh / 5, factor=20 * refresh)
        self.diffs = Cache(least=refresh, factor=8 * refresh)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.crawl.close()

    @property
    def db(self) -> Database:
        """Opened at its first use, since `run --serve` listens before it creates the database."""
        return self.crawl.db

    def warm_up(self) -> threading.Thread:
        """Load Matplotlib now, so that the first reader does not wait for it."""
        thread = threading.Thread(target=canvas.draw, args=(lambda _: None, ""), daemon=True)
        thread.start()
        return thread

    def status(self, since: float | None) -> Status:
        return self._statuses.get(since, lambda: read_status(self.db, since=since))

    def settings(self) -> Settings:
        """The last that could be read. A slip in the file must not hide the warning about it."""
        with suppress(InputError):
            self._settings = self.crawl.settings()
        return self._settings

    def running_test(self) -> int | None:
        return unfinished_test(self.db) if self.crawl.is_running else None

    def is_crawling(self) -> bool:
        """Whether the crawl's own pages are being visited, which they are not during a test."""
        return self.crawl.is_running and unfinished_test(self.db) is None

    def activity(self) -> str:
        if self.crawl.is_running:
            return "testing" if self.running_test() else "running"
        return "on tickets" if is_on_tickets(self.db) else "stopped"

    def render(self, template: str, section: str, **context: object) -> str:
        activity = self.activity()
        return self._render(template, section=section, root="", activity=activity, **context)

    def message(self, headline: str, detail: str, root: str, **context: object) -> str:
        """A page that does without the database. `root` leads from its address to the overview."""
        answer = Answer(headline, detail and wording.sentence(detail))
        return self._render(
            "message.html", section="", root=root, activity=None, answer=answer, **context
        )

    def _render(self, template: str, **context: object) -> str:
        shared = {"live": True, "writable": self.writable, "refresh": self._refresh}
        return render(template, now=time.time(), **shared, **context)
