"""The planner that a client keeps while no run is going, so that its next call finds it ready."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from scheduler.actions.before_fetching import check_settings
from scheduler.config import worth_remembering
from scheduler.live.run import crawl as keep_planner
from scheduler.live.tickets.desk import ClientDoor
from scheduler.plugins import check_policy
from scheduler.records import RunKind
from scheduler.results.stored import StoredCrawl, remembered_settings
from scheduler.settings import Settings
from scheduler.units import MINUTE
from store.errors import AlreadyRunningError
from store.running import has_stand_in, is_running, stand_in_lock
from store.tickets.logged import earn_since_the_log

_LOOK_EVERY = 0.2
_LONGEST_IDLE = 15 * MINUTE

_making = threading.Lock()


class StandIn:
    """Runs a planner that only gives tickets, whenever it is needed. Any thread may call it.

    It has a thread and an event loop of its own, since it serves other processes' clients too, and
    its own may block its loop, or end it, between two calls.
    """

    def __init__(self, crawl: StoredCrawl) -> None:
        self._crawl, self._db = crawl, crawl.db
        self._lock = threading.Lock()
        self._going: Future[None] | None = None
        self._reach: tuple[asyncio.AbstractEventLoop, ClientDoor] | None = None
        self._called_at = time.monotonic()
        self._settled = self._closing = False

    @classmethod
    def of(cls, crawl: StoredCrawl) -> "StandIn":
        """It ends when the crawl is closed."""
        with _making:
            if not isinstance(crawl.kept, cls):
                crawl.kept = cls(crawl)
            return crawl.kept

    def settle(self) -> bool:
        """Make this client's options the crawl's, as a run does. False if a run's own must hold."""
        if self._settled:
            return True
        chosen = self._settings()
        check_policy(chosen.policy)
        if worth_remembering(chosen) != remembered_settings(self._db):
            if is_running(self._db):
                return False
            self._crawl.remember(chosen)
            if has_stand_in(self._db):
                time.sleep(3 * _LOOK_EVERY)  # in which that one notices, and leaves
        self._settled = True
        return True

    def summon(self) -> None:
        """See that somebody serves what this client has left. Raises what has ended a stand-in."""
        with self._lock:
            self._called_at = time.monotonic()
            if self._going and self._going.done():
                ended, self._going = self._going, None
                ended.result()
            if self._going:
                self._signal("bell")
            elif not (self._closing or is_running(self._db) or has_stand_in(self._db)):
                self._going = Future()
                serve = partial(self._serve, self._going)
                threading.Thread(target=serve, name="recrawl-stand-in", daemon=True).start()

    def close(self) -> None:
        """Wait until all is stored, and new events have been sent."""
        with self._lock:
            going, self._going, self._closing = self._going, None, True
            self._signal("closing")
        if going:
            going.result()

    def _signal(self, event: str) -> None:
        if reach := self._reach:
            with contextlib.suppress(RuntimeError):  # its loop has just ended
                reach[0].call_soon_threadsafe(getattr(reach[1], event).set)

    def _settings(self) -> Settings:
        settings = self._crawl.settings(fetching=True)
        check_settings(settings)
        return settings.model_copy(update={"duration": None})

    def _mark(self) -> object:
        return self._crawl.settings_mark(), remembered_settings(self._db)

    def _serve(self, going: "Future[None]") -> None:
        try:
            with contextlib.suppress(AlreadyRunningError), stand_in_lock(self._db) as may_go_on:
                mark = self._mark()

                def is_wanted() -> bool:
                    idle = time.monotonic() > self._called_at + _LONGEST_IDLE
                    return not idle and may_go_on() and self._mark() == mark

                if may_go_on():
                    earn_since_the_log(self._db, time.time())
                    asyncio.run(self._keep_planner(self._settings(), is_wanted))
        except BaseException as error:
            going.set_exception(error)
        else:
            going.set_result(None)

    async def _keep_planner(self, settings: Settings, is_wanted: Callable[[], bool]) -> None:
        door, stop = ClientDoor(), asyncio.Event()
        self._reach = asyncio.get_running_loop(), door
        if self._closing:
            door.closing.set()

        async def watch() -> None:
            try:
                while await asyncio.to_thread(is_wanted):
                    await asyncio.sleep(_LOOK_EVERY)
            finally:
                stop.set()

        watching = asyncio.create_task(watch())
        try:
            await keep_planner(self._db, settings, kind=RunKind.TICKETS, stop=stop, door=door)
        finally:
            if not watching.cancel():
                watching.result()
