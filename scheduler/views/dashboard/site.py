"""What all the dashboard's views share: the database, the settings and recent results."""

import threading
import time
from typing import Self

from scheduler.errors import InputError
from scheduler.results.status import read_status
from scheduler.results.stored import Database, StoredCrawl
from scheduler.results.types import Status
from scheduler.views import wording
from scheduler.views.charts import canvas
from scheduler.views.dashboard.cache import Cache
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
        self.forget()

    def forget(self) -> None:
        """Drop the recent results, so that what an action did shows at once."""
        refresh = self._refresh
        # One for each kind of work, since a cache makes one result at a time.
        self._statuses = Cache(least=refresh / 5, factor=refresh)
        self.tables = Cache(least=refresh / 5, factor=refresh)
        self.charts = Cache(least=refresh, factor=8 * refresh)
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

    def render(self, template: str, section: str, **context: object) -> str:
        return self._render(template, section=section, running=self.crawl.is_running, **context)

    def message(self, headline: str, detail: str) -> str:
        """A page that does without the database."""
        answer = Answer(headline, wording.sentence(detail))
        return self._render("message.html", section="", running=None, answer=answer)

    def _render(self, template: str, **context: object) -> str:
        return render(template, live=True, refresh=self._refresh, now=time.time(), **context)
