"""What becomes of a reply, whoever fetched it: it is judged, the planner learns, and it is stored.

visit = recorder.begin(permit)
reply = ...  # to `visit.request`, by any means
recorder.record(visit, await recorder.judge(visit, reply))

Whoever fetches also releases the permit's host, and abandons a permit that gets no reply.
"""

import logging
import traceback
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from math import inf
from typing import NamedTuple, Protocol, TypeVar

from scheduler.detect.hashes import judge_by_hash
from scheduler.detect.interface import INLINE_SIZE, HeldCopy, Judgement
from scheduler.detect.judge import Judge
from scheduler.detect.trust import note_conditional
from scheduler.fetch.reply import Fault, Reply, failure, own_status, retry_after
from scheduler.fetch.transport import Request
from scheduler.live.schedule.dates import note_first_date
from scheduler.live.schedule.pages import ABSENT
from scheduler.live.schedule.state import Schedule
from scheduler.live.statistics import RunCounts
from scheduler.live.threads import in_background, in_size_lane
from scheduler.live.visit.indexing import heed_indexing, successor
from scheduler.live.visit.permits import HostLostError
from scheduler.pdf.reader import read_pdf
from scheduler.records import ALL_ARMS, Outcome, Permit, Purpose, Verdict
from scheduler.settings import PRODUCT_TOKEN
from scheduler.units import MINUTE
from scheduler.urls import host_of
from store.errors import StoreError
from store.rows import CRAWL_ARM, Move, NewPage, State, StoredSketch, Version, VisitRecord
from store.run.batch import Item
from store.run.neighbours import pages_near
from store.run.sketches import read_sketch
from store.run.writer import Writer

log = logging.getLogger("recrawl")

T = TypeVar("T")

_TROUBLES_TOLD_A_MINUTE = 20
_OTHER_COPIES = 4


class Visit(NamedTuple):
    """A visit that has begun: what to fetch, and the copies that the reply is held against."""

    permit: Permit
    request: Request  # a 304 counts only if the validators here were really sent
    held: dict[int, HeldCopy]  # by arm: the permit's own, or all that share the request
    began: float
    own_status: int | None  # the page's last error, if that may be its own and not the host's
    ended: float | None = None  # when the reply arrived, if that was some time ago


class SharedProbeScore(NamedTuple):
    """What a probe in an A/B test found. It scores every arm's copy, and changes none."""

    stale: tuple[bool, ...] | None  # for each arm; None if the reply does not tell


class Refetcher(Protocol):
    """Fetches a visit's page again, by which the judge tells noise from change at once."""

    async def refetch(self, url: str | None = None) -> Reply:
        """Unconditionally, and paid from the budget. A `url` is another page of the same host."""

    async def fetch_other(self, url: str) -> Reply:
        """A page that this one names, paid for as a redirect's hop is."""

    async def prepay(self, fetches: int) -> None:
        """Wait until the budget has paid for so many, which then wait only for the host."""

    def in_turn(self, question: tuple[str, ...]) -> AbstractAsyncContextManager[None]:
        """Wait while another visit tests the same thing."""

    def robots_expire_in(self) -> float:
        """Seconds until a page that robots.txt disallows is worth trying again."""


class Recorder:
    """Judges a visit's reply from any fetcher, tells the planner, and stores the result."""

    def __init__(
        self,
        schedule: Schedule,
        judge: Judge,
        writer: Writer,
        counts: RunCounts,
        *,
        on_new_state: Callable[[], None],
        token: str = PRODUCT_TOKEN,  # the name by which pages address the crawler
    ) -> None:
        self._schedule, self._judge, self._writer, self._counts = schedule, judge, writer, counts
        self._on_new_state, self._token = on_new_state, token
        self._told_since, self._told = -inf, 0
        self._errors_told: set[type[Exception]] = set()

    def begin(self, permit: Permit) -> Visit:
        _, clock, pages, hosts, _ = self._schedule
        page, notes = pages.page(permit.page), hosts.notes[permit.host]
        held = {}
        for arm in range(len(pages.arm_ids)) if permit.arm == ALL_ARMS else (permit.arm,):
            held[arm] = HeldCopy(page, pages.arm_ids[arm], pages.copy(arm, permit.page), notes)
        probe = permit.purpose is Purpose.PROBE
        first = held[max(permit.arm, 0)]
        request = Request(
            page.url, self._judge.validators_to_send(first, probe=probe), page.private_ok
        )
        copy = first.copy
        error = own_status(copy.detail, copy.failures) if copy.state == State.FAILING else None
        return Visit(permit, request, held, clock.now(), error)

    async def judge(
        self, visit: Visit, reply: Reply, refetcher: Refetcher | None = None
    ) -> Judgement | SharedProbeScore:
        """Without a `refetcher`, the judge goes by this reply and what it has learnt before."""
        permit, held = visit.permit, list(visit.held.values())
        probe = permit.purpose is Purpose.PROBE
        shared = probe and permit.arm == ALL_ARMS
        io = _VisitIO(self._schedule, self._writer, held[0].page.id, refetcher, len(reply.body))
        io.replied_at = visit.ended
        try:
            if shared:
                return SharedProbeScore(await self._judge.stale_copies(held, reply, io))
            if reply.hash:
                judgement = judge_by_hash(held[0], reply, io.now(), visit.began)
            else:
                sent = visit.request.validators
                judgement = await self._judge.judge(
                    held[0], reply, io, sent=sent, asked_at=visit.began, probe=probe
                )
            fetch_other = refetcher.fetch_other if refetcher else None
            judgement = await heed_indexing(held[0], reply, judgement, self._token, io, fetch_other)
        except Exception as error:
            reply = self.own_fault(visit, error)
            return SharedProbeScore(None) if shared else await self._judge.judge(held[0], reply, io)
        if visit.request.validators:
            note_conditional(held[0], reply, judgement)
        if reply.status == visit.own_status and (wait := retry_after(reply.headers, io.now())):
            return judgement._replace(retry_in=max(wait, io.cycle))  # its host may not be paused
        if judgement.verdict is Verdict.DISALLOWED and judgement.retry_in is None and refetcher:
            return judgement._replace(retry_in=max(refetcher.robots_expire_in(), io.cycle / 64))
        return judgement

    def record(self, visit: Visit, judgement: Judgement | SharedProbeScore) -> None:
        planner, clock, _, hosts, _ = self._schedule
        items: list[Item] = []
        if isinstance(judgement, SharedProbeScore):
            verdict = Verdict.FAILED if judgement.stale is None else Verdict.UNCHANGED
            planner.record(visit.permit, Outcome(verdict, clock.now(), stale=judgement.stale))
        else:
            items += self._update_copies(visit, judgement)
        if hosts.notes[visit.permit.host].dirty:
            items.append(hosts.unsaved_notes(visit.permit.host))
        self._writer.submit_all(items)

    def own_fault(self, visit: Visit, error: Exception) -> Reply:
        """A failure in place of a bug: one odd page must not end this run and every later one."""
        if isinstance(error, HostLostError | StoreError):
            raise error
        url, name = visit.request.url, type(error).__name__
        if type(error) not in self._errors_told:
            self._errors_told.add(type(error))
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{name} at {frame.filename}:{frame.lineno}"
            log.error("%s met a fault in recrawl: %s", url, where, exc_info=error)
        return failure(url, Fault.BROKEN, f"a fault in recrawl itself ({name})")

    def _update_copies(self, visit: Visit, judgement: Judgement) -> list[VisitRecord | Move]:
        """In the planner and in memory. Returns the rows that do the same in the store."""
        permit, verdict, copy = visit.permit, judgement.verdict, judgement.copy
        first_arm = max(permit.arm, 0)
        page, _, before, _ = visit.held[first_arm]
        time, age = judgement.time, judgement.change_age
        outcome = Outcome(verdict, time, age, None, judgement.retry_in, judgement.undated)
        gap, next_visit, quiet = self._schedule.planner.record(permit, outcome)
        if verdict is Verdict.CHANGED:
            self._counts.change(first_arm)
        elif verdict is Verdict.FIRST:
            note_first_date(self._schedule.planner, permit.page, page.lastmod, copy)
        if copy.state != before.state:
            self._on_new_state()
            self._tell(page.url, copy.state, copy.detail)
        elif verdict is Verdict.DISALLOWED:
            return []  # no news, and it would push real visits out of the history

        items: list[VisitRecord | Move] = []
        for arm, held in visit.held.items():
            self._schedule.pages.put_copy(arm, permit.page, copy)
            event = judgement.event if held.arm == CRAWL_ARM else None
            record = VisitRecord(
                held.arm,
                page.id,
                page.host_id,
                copy,
                next_visit if next_visit < inf else None,
                time,
                verdict.value,
                gap,
                age,
                judgement.status,
                permit.purpose is Purpose.PROBE,
                judgement.version,
                event,
                judgement.reason,
                quiet=quiet,
                sketch=judgement.sketch,
            )
            if held.arm == CRAWL_ARM and (url := successor(before, judgement)):
                private_ok = bool(page.private_ok and judgement.private)
                new = NewPage(url, host_of(url), page.weight, private_ok, found=bool(page.found))
                new = new._replace(every=page.every, tags=page.tags, selector=page.selector)
                items.append(Move(record, new))
                if copy.state == State.MOVED:
                    self._schedule.planner.set_every(permit.page, None, time)
            else:
                items.append(record)
        return items

    def _tell(self, url: str, state: str, detail: str | None) -> None:
        if state == State.OK:
            return
        now = self._schedule.clock.now()
        if now > self._told_since + MINUTE:
            self._told_since, self._told = now, 0
        self._told += 1
        if self._told <= _TROUBLES_TOLD_A_MINUTE:
            log.info("%s is %s%s", url, state, f": {detail}" if detail else "")
        elif self._told == _TROUBLES_TOLD_A_MINUTE + 1:
            log.info("more pages are in trouble; `recrawl pages` lists them")


class _VisitIO:
    """The clock, stored versions, threads and further fetches that the judge may use in a visit."""

    __slots__ = ("_page_id", "_refetcher", "_schedule", "_size", "_writer", "replied_at")

    def __init__(
        self,
        schedule: Schedule,
        writer: Writer,
        page_id: int,
        refetcher: Refetcher | None,
        size: int,
    ) -> None:
        self._schedule, self._writer = schedule, writer
        self._page_id, self._refetcher = page_id, refetcher
        self._size = size  # of the largest body that the judge has been given
        self.replied_at: float | None = None

    @property
    def cycle(self) -> float:
        return self._schedule.planner.cycle

    def now(self) -> float:
        return self.replied_at or self._schedule.clock.now()

    async def stored(self, arm: int, number: int) -> Version | None:
        found = await self._read(partial(self._writer.read_version, arm, self._page_id, number))
        self._size = max(self._size, len(found.body) if found else 0)
        return found

    async def sketch(self, arm: int) -> StoredSketch | None:
        return await self._read(partial(read_sketch, self._writer.db, arm, self._page_id))

    async def _read(self, read: Callable[..., T]) -> T:
        # Handing over to a thread costs several times as much as a small read from a file.
        inline = self._size <= INLINE_SIZE and self._writer.db.is_sqlite
        return read(inline=True) if inline else await in_background(read)

    async def other_copies(self, arm: int) -> list[tuple[str, Version]]:
        planner, _, pages, *_ = self._schedule
        own = pages.page(pages.index(self._page_id))
        near = await in_background(partial(pages_near, self._writer.db, own.host_id, own.id))
        place, rendered = pages.arm_ids.index(arm), pages.rules.for_page(own).render
        others = [
            (page, copy.version)
            for index in map(pages.index, near)
            if index != ABSENT and planner.is_tracked(index) and pages.has_copy(place, index)
            if (copy := pages.copy(place, index)).state in (State.OK, State.UNSTABLE)
            if pages.rules.for_page(page := pages.page(index)).render == rendered
        ]
        chosen = others[:: max(len(others) // _OTHER_COPIES, 1)][:_OTHER_COPIES]

        def load() -> list[tuple[str, Version]]:
            found = ((p.url, self._writer.read_version(arm, p.id, n)) for p, n in chosen)
            return [(url, version) for url, version in found if version]

        found = await in_background(load)
        self._size = max([self._size, *(len(version.body) for _, version in found)])
        return found

    async def in_thread(self, work: Callable[[], T]) -> T:
        return await in_size_lane(self._size, work)

    async def pdf_text(self, body: bytes) -> str:
        return (await in_background(partial(read_pdf, body))).text

    async def refetch(self, url: str | None = None) -> Reply | None:
        reply = await self._refetcher.refetch(url) if self._refetcher else None
        self._size = max(self._size, len(reply.body) if reply else 0)
        return reply

    async def prepay(self, fetches: int) -> None:
        if self._refetcher:
            await self._refetcher.prepay(fetches)

    def in_turn(self, question: tuple[str, ...]) -> AbstractAsyncContextManager[None]:
        return self._refetcher.in_turn(question) if self._refetcher else nullcontext()
