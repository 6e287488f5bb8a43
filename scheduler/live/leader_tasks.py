"""The duties of one worker for the whole crawl: deliveries, and what `status` shows."""

import asyncio
import contextlib
from functools import partial
from typing import Any

from scheduler.errors import InputError
from scheduler.live.schedule.budget import RunBudget
from scheduler.live.schedule.state import Schedule
from scheduler.live.threads import in_background, until_first_ends
from scheduler.notify.delivery import deliver, start_cursors
from scheduler.records import RunKind
from scheduler.results.once import ONCE_FACT
from scheduler.settings import Settings
from store.database import Database
from store.errors import TransientStoreError
from store.facts import get_fact, set_fact
from store.reads.totals import count_states
from store.run.writer import Writer
from store.sources import source_errors

_TICK = 0.2
_DESCRIBE_EVERY = 1.0


class LeaderTasks:
    """Runs the tasks that only one worker of a crawl may run, for as long as this one leads."""

    def __init__(
        self,
        db: Database,
        settings: Settings,
        sources_known: asyncio.Event,
        budget: RunBudget,
        schedule: Schedule,
        kind: RunKind,
    ) -> None:
        self._db, self._settings = db, settings
        self._budget, self._membership = budget, schedule.membership
        self._started_at = schedule.clock.now()
        self._described: dict[str, Any] = {}
        self._kind, self.sources_known = kind, sources_known
        self._delivering, self._ending = asyncio.Lock(), asyncio.Event()
        self.needs_first_pages = not budget.totals.pages

    async def prepare(self) -> None:
        """Before the first visit, so that no target misses an event of this run."""
        await start_cursors(self._db, self._settings)
        if self._kind in (RunKind.STEADY, RunKind.TICKETS):
            await in_background(partial(set_fact, self._db, ONCE_FACT, None))
        if self._kind is RunKind.TICKETS:
            # Stand-ins on one budget count as one run, or the pace would be that of the last call.
            last = await in_background(partial(get_fact, self._db, "run", {}))
            if last.get("tickets") and last["budget"] == self._budget.whole:
                self._started_at = last["started_at"]
        if self._membership.leader and self._kind is not RunKind.CHECKS:
            await self._describe()

    async def run(self) -> None:
        while True:
            await self._until(leader=True)
            duties = [self._keep_describing(), self._keep_delivering()]
            if not self._db.is_sqlite:  # where there can be another leader
                duties.append(self._until(leader=False))
            await until_first_ends(duties)

    async def finish_delivering(self) -> None:
        """At the end of a run that ends by itself, give each target what it lacks."""
        self._ending.set()
        async with self._delivering:
            await deliver(self._db, self._settings, follow=False)

    async def finish_alerts(self, writer: Writer) -> None:
        """When a run's time is up. A webhook's backlog could take any time, and is left."""
        if self._settings.alerts and self._membership.leader:
            await in_background(writer.flush)
            alerts_alone = self._settings.model_copy(update={"webhook": None})
            await deliver(self._db, alerts_alone, follow=False)

    async def _keep_delivering(self) -> None:
        async with self._delivering:
            following = deliver(self._db, self._settings, unhurried=self._ending)
            await until_first_ends([following, self._ending.wait()])
        await asyncio.Event().wait()

    async def _until(self, *, leader: bool) -> None:
        while self._membership.leader != leader:
            await asyncio.sleep(_TICK)

    async def _keep_describing(self) -> None:
        while True:
            await asyncio.sleep(_TICK if self.needs_first_pages else _DESCRIBE_EVERY)
            with contextlib.suppress(TransientStoreError):
                await self._describe()
                if self.needs_first_pages and self.sources_known.is_set():
                    await in_background(self.require_pages)
                    self.needs_first_pages = False

    async def _describe(self) -> None:
        run = self._budget.describe() | {"started_at": self._started_at}
        if self._kind is RunKind.TICKETS:
            run["tickets"] = True
        if run != self._described:
            await in_background(partial(set_fact, self._db, "run", run))
            self._described = run

    def require_pages(self) -> None:
        if not count_states(self._db).total():
            causes = [f" ({error})" for error in source_errors(self._db)]
            raise InputError(
                f"the crawl's sources list no pages{''.join(causes[:1])}; check them, or add URLs"
            )
