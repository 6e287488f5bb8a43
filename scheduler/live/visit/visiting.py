"""One visit, from the planner's leave to the rows that record it."""

import asyncio
import logging
import traceback
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from math import inf

from scheduler.core.planner import ALL_ARMS, Planner
from scheduler.detect.interface import HeldCopy, Judgement, T
from scheduler.detect.judge import Judge
from scheduler.fetch.reply import Fault, Reply, Validators, failure
from scheduler.live.clock import Clock
from scheduler.live.schedule.hosts import HostBook
from scheduler.live.schedule.pages import Roster
from scheduler.live.tally import Tally
from scheduler.live.threads import in_background
from scheduler.live.visit.gateway import Gateway, HostLostError, Trip, trip_for
from scheduler.live.visit.robots_cache import RobotsCache
from scheduler.live.visit.turns import QuestionTurns
from scheduler.records import Outcome, Purpose, Verdict, Visit
from scheduler.units import MINUTE
from scheduler.urls import host_of
from store.errors import StoreError, TransientStoreError
from store.rows import CRAWL_ARM, Move, NewPage, Page, State, Version, VisitRecord
from store.run.batch import Item
from store.run.writer import Writer

log = logging.getLogger("recrawl")

_LOST_HOST_WAIT = 0.5
_TROUBLES_TOLD_A_MINUTE = 20


class _Errands:
    __slots__ = ("_gateway", "_page", "_trip", "_turns", "_writer", "now")

    def __init__(
        self,
        gateway: Gateway,
        writer: Writer,
        clock: Clock,
        trip: Trip,
        page: Page,
        turns: QuestionTurns,
    ) -> None:
        self._gateway, self._writer, self._trip, self._page = gateway, writer, trip, page
        self.now, self._turns = clock.now, turns

    async def fetch(self, validators: Validators | None) -> Reply:
        page, trip = self._page, self._trip
        reply = await self._gateway.follow(trip, page.url, validators, page.private_ok)
        trip.free = False
        return reply

    async def prepay(self, fetches: int) -> None:
        await self._gateway.prepay(self._trip, fetches)

    async def refetch(self) -> Reply:
        return await self.fetch(None)

    async def in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    def in_turn(self, question: tuple[str, ...]) -> AbstractAsyncContextManager[None]:
        waiting = partial(self._gateway.waiting, self._trip)
        return self._turns.in_turn(question, self.cycle / 4, waiting)

    async def stored(self, arm: int, number: int) -> Version | None:
        return await in_background(partial(self._writer.read_version, arm, self._page.id, number))

    @property
    def cycle(self) -> float:
        return self._gateway.cycle


class Visiting:
    def __init__(
        self,
        arm_ids: Sequence[int],
        planner: Planner,
        roster: Roster,
        hosts: HostBook,
        gateway: Gateway,
        rules: RobotsCache,
        examiner: Judge,
        writer: Writer,
        tally: Tally,
        clock: Clock,
        on_new_state: Callable[[], None],
    ) -> None:
        self._arm_ids, self._planner, self._roster, self._hosts = arm_ids, planner, roster, hosts
        self._gateway, self._rules, self._examiner = gateway, rules, examiner
        self._writer, self._tally, self._clock = writer, tally, clock
        self._turns = QuestionTurns()
        self._on_new_state = on_new_state
        self._told_since, self._told = -inf, 0
        self._errors_told: set[type[Exception]] = set()

    async def make(self, visit: Visit) -> None:
        trip, outcome_known = trip_for(visit), False
        try:
            if self._planner.tracked[visit.page]:
                await self._make(visit, trip)
                outcome_known = True
        except (HostLostError, TransientStoreError):
            self._planner.hosts.wait_until(visit.host, self._clock.now() + _LOST_HOST_WAIT)
        finally:
            self._gateway.finish(trip)
            if not outcome_known:
                self._planner.abandon(visit, self._clock.now())

    async def _make(self, visit: Visit, trip: Trip) -> None:
        roster, memory = self._roster, self._hosts.memory(visit.host)
        page = roster.page(visit.page)
        arms = range(len(self._arm_ids)) if visit.arm == ALL_ARMS else (visit.arm,)
        cases = [HeldCopy(page, self._arm_ids[a], roster.copy(a, visit.page), memory) for a in arms]
        errands = _Errands(self._gateway, self._writer, self._clock, trip, page, self._turns)
        probe = visit.purpose is Purpose.PROBE
        items: list[Item] = []
        if probe and visit.arm == ALL_ARMS:
            try:
                stale = await self._examiner.stale_copies(cases, await errands.fetch(None), errands)
            except Exception as error:
                self._survive(error, page)
                stale = None
            verdict = Verdict.FAILED if stale is None else Verdict.UNCHANGED
            self._planner.record(visit, Outcome(verdict, self._clock.now(), stale=stale))
        else:
            try:
                sent = self._examiner.validators_to_send(cases[0], probe=probe)
                asked_at = self._clock.now()
                reply = await errands.fetch(sent)
                finding = await self._examiner.judge(
                    cases[0], reply, errands, sent=sent, asked_at=asked_at, probe=probe
                )
            except Exception as error:
                self._survive(error, page)
                detail = f"a fault in recrawl itself ({type(error).__name__})"
                reply = failure(page.url, Fault.BROKEN, detail)
                finding = await self._examiner.judge(cases[0], reply, errands)
            items += self._record(visit, arms, cases[0], finding)
        if memory.dirty:
            items.append(self._hosts.unsaved_notes(visit.host))
        self._writer.submit_all(items)

    def _survive(self, error: Exception, page: Page) -> None:
        """One odd page must not end the run, and then every later run at the same page."""
        if isinstance(error, HostLostError | StoreError):
            raise error
        if type(error) not in self._errors_told:
            self._errors_told.add(type(error))
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
            log.error("%s met a fault in recrawl: %s", page.url, where, exc_info=error)

    def _record(
        self, visit: Visit, arms: Sequence[int], case: HeldCopy, finding: Judgement
    ) -> list[VisitRecord | Move]:
        verdict, copy, page = finding.verdict, finding.copy, case.page
        retry_in = finding.retry_in
        if verdict is Verdict.DISALLOWED and retry_in is None:
            retry_in = max(self._rules.time_left(page.url), self._planner.cycle / 64)
        outcome = Outcome(
            verdict, finding.time, finding.change_age, None, retry_in, finding.undated
        )
        gap, next_visit = self._planner.record(visit, outcome)
        if verdict is Verdict.CHANGED:
            self._tally.change(arms[0])
        if copy.state != case.copy.state:
            self._on_new_state()
            self._tell(page.url, copy.state, copy.detail)
        elif verdict is Verdict.DISALLOWED:
            return []  # no news, and it would push real visits out of the history

        items: list[VisitRecord | Move] = []
        for arm in arms:
            self._roster.put_copy(arm, visit.page, copy)
            arm_id = self._arm_ids[arm]
            event = finding.event if arm_id == CRAWL_ARM else None
            record = VisitRecord(
                arm_id,
                page.id,
                page.host_id,
                copy,
                next_visit if next_visit < inf else None,
                finding.time,
                verdict.value,
                gap,
                finding.change_age,
                finding.status,
                visit.purpose is Purpose.PROBE,
                finding.version,
                event,
            )
            if event == "moved" and (url := copy.detail):
                private_ok = bool(page.private_ok and finding.private)
                items.append(Move(record, NewPage(url, host_of(url), page.weight, private_ok)))
            else:
                items.append(record)
        return items

    def _tell(self, url: str, state: str, detail: str | None) -> None:
        if state == State.OK:
            return
        now = self._clock.now()
        if now > self._told_since + MINUTE:
            self._told_since, self._told = now, 0
        self._told += 1
        if self._told <= _TROUBLES_TOLD_A_MINUTE:
            log.info("%s is %s%s", url, state, f": {detail}" if detail else "")
        elif self._told == _TROUBLES_TOLD_A_MINUTE + 1:
            log.info("more pages are in trouble; `recrawl pages` lists them")
