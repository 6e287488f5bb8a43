"""Makes the visits that `recrawl check` has asked for, and stores that they were made."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial

from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.pages import ABSENT
from scheduler.live.threads import in_background
from scheduler.records import Permit
from scheduler.units import format_time
from store.checks import open_checks
from store.errors import TransientStoreError
from store.rows import CRAWL_ARM, CheckAnswer
from store.run.writer import Writer

TEST_IS_RUNNING = "an A/B test is running"

_TICK = 0.2


class CheckDesk:
    """Takes up the checks that concern this worker's pages, and answers each after its visit."""

    def __init__(
        self, dispatcher: Dispatcher, writer: Writer, visit: Callable[[Permit], Awaitable[None]]
    ) -> None:
        self._planner, self._clock, self._pages, self._hosts, _ = dispatcher.schedule
        self._dispatcher, self._writer, self._visit = dispatcher, writer, visit
        self._wanted: dict[int, int] = {}  # the latest check of each page
        self._visiting: set[int] = set()
        self._answered: dict[int, int] = {}  # what the database may not show yet
        self._edited = asyncio.Event()
        self._up_to_date = False

    @property
    def is_idle(self) -> bool:
        return self._up_to_date and not self._wanted

    def look_again(self) -> None:
        """The run has loaded pages, or the revision has moved."""
        self._up_to_date = False
        self._edited.set()

    async def run(self) -> None:
        while True:
            if self._edited.is_set():
                self._edited.clear()
                try:
                    await self._read()
                except TransientStoreError:
                    self._edited.set()
                    await asyncio.sleep(1)
                self._up_to_date = not self._edited.is_set()
            self._give_up_on_hosts()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_TICK if self._wanted else None):
                    await self._edited.wait()

    async def visit(self, permit: Permit) -> None:
        page = permit.page
        number = self._wanted.get(page, 0)
        self._visiting.add(page)
        try:
            await self._visit(permit)
            if not self._planner.awaits_check(page):  # as it does after a visit that was cut short
                self._answer(page, number)
        finally:
            self._visiting.remove(page)
            if page in self._wanted:  # a later check may want another visit
                self._planner.check(page)

    async def _read(self) -> None:
        if self._answered:
            self._answered = {}
            await in_background(self._writer.flush)
        stored = await in_background(partial(open_checks, self._writer.db))
        if self._pages.arm_ids[0] != CRAWL_ARM:
            self._writer.submit_all(CheckAnswer(*one, TEST_IS_RUNNING) for one in stored.items())
            return
        wanted = {
            page: number
            for page_id, number in stored.items()
            if (page := self._pages.index(page_id)) != ABSENT
            and self._planner.is_tracked(page)
            and number > self._answered.get(page, 0)
        }
        self._planner.set_checks([page for page in wanted if page not in self._visiting])
        self._wanted = wanted
        self._dispatcher.wake()

    def _give_up_on_hosts(self) -> None:
        for page in self._planner.drop_checks_of_hosts_down(self._clock.now()):
            until = format_time(self._planner.paused_until(self._planner.host_of(page)))
            self._answer(page, self._wanted[page], f"not visited: its host is paused until {until}")

    def _answer(self, page: int, number: int, obstacle: str | None = None) -> None:
        host_id = self._hosts.ids[self._planner.host_of(page)]
        self._writer.submit(CheckAnswer(self._pages.page_ids[page], number, obstacle, host_id))
        self._answered[page] = number
        if self._wanted.get(page) == number:
            del self._wanted[page]
