"""The tickets that are out. Invariant: nobody else visits a page while it has one."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Collection, Sequence
from functools import partial
from heapq import heappop, heappush
from math import inf, isnan

from scheduler.core.tickets import TicketChooser
from scheduler.detect import trust
from scheduler.detect.hashes import is_known_by_hash
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.pages import ABSENT
from scheduler.live.statistics import RunCounts
from scheduler.live.threads import in_background
from scheduler.live.visit.recorder import Recorder
from scheduler.records import Permit, Purpose, Verdict
from store.accounts import Debit
from store.rows import CRAWL_ARM
from store.run.writer import Writer
from store.tickets.rows import LATE, FilledOrder, TicketOrder, TicketRow
from store.tickets.serving import load_tickets

_GOOD = (Verdict.FIRST, Verdict.UNCHANGED, Verdict.CHANGED)
_LONGEST_VALIDATOR = 1000


def echoable(value: bytes | None) -> bytes | None:
    """A validator, if it is sure to get through JSON and any fetcher unchanged."""
    plain = value and value.isascii() and value.decode().isprintable()
    return value if value and plain and len(value) <= _LONGEST_VALIDATOR else None


class OpenTickets:
    """Issues and ends the tickets for this worker's pages, in the planner and in the store."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        chooser: TicketChooser,
        recorder: Recorder,
        writer: Writer,
        counts: RunCounts,
    ) -> None:
        self._planner, self._clock, self._pages, self._hosts, _ = dispatcher.schedule
        self._dispatcher, self._recorder = dispatcher, recorder
        self.chooser, self._writer, self._counts = chooser, writer, counts
        self.by_page_id: dict[int, TicketRow] = {}
        self._expiries: list[tuple[float, int]] = []
        self._turns: dict[int, float] = {}  # the last that others booked, until the planner knows
        self.is_loaded = False  # the planner has the pages of all these tickets

    @contextlib.asynccontextmanager
    async def taking_hosts(self, host_ids: Sequence[int] | None) -> AsyncIterator[None]:
        """Load these hosts' pages inside this block. What others have booked on them holds."""
        self.is_loaded, db = False, self._writer.db
        tickets, turns = await in_background(partial(load_tickets, db, host_ids))
        self._turns |= turns
        for ticket in tickets if self._pages.arm_ids[0] == CRAWL_ARM else ():
            self._keep(ticket)
        yield
        self._keep_turns()
        self.is_loaded = True

    def _keep_turns(self) -> None:
        for host_id in self._turns.keys() & self._hosts.by_id.keys():
            host = self._hosts.by_id[host_id]
            self._planner.put_off(host, self._turns.pop(host_id) + self._hosts.delay(host))

    def give_up_hosts(self, host_ids: Collection[int]) -> None:
        gone = set(host_ids)
        for ticket in [one for one in self.by_page_id.values() if one.host_id in gone]:
            del self.by_page_id[ticket.page_id]
            if permit := self.permit_of(ticket):
                self._planner.abandon(permit, self._clock.now())

    def note_pages(self) -> None:
        """Pages have been loaded, and some of them may be out."""
        for page in map(self._pages.index, self.by_page_id):
            if page != ABSENT:
                self._planner.arms[0].take_out_of_turn(page)

    def withholds(self, permit: Permit) -> bool:
        """Take back a run's permit for a page that is out. Only one given while loading can be."""
        if self._turns:
            self._keep_turns()  # the visit then finds that its turn no longer holds
        if not self.by_page_id or permit.purpose is Purpose.READ:
            return False
        if self._pages.page_ids[permit.page] not in self.by_page_id:
            return False
        self._planner.release(permit, now := self._clock.now())
        self._planner.refund(permit)
        self._planner.abandon(permit, now)
        self._planner.arms[0].take_out_of_turn(permit.page)
        return True

    def permit_of(self, ticket: TicketRow) -> Permit | None:
        """As for an ordinary visit, even if it is a probe. None if the page was never loaded."""
        if (page := self._pages.index(ticket.page_id)) == ABSENT:
            return None
        purpose = Purpose.FIRST if ticket.purpose == Purpose.FIRST else Purpose.REVISIT
        return Permit(page, self._planner.host_of(page), 0, purpose, ticket.not_before, ticket.paid)

    def fill(self, order: TicketOrder) -> None:
        """The account is debited before the tickets are stored, and those before they are seen."""
        now, write_ahead = self._clock.now(), self._dispatcher.write_ahead
        permits, drawn_again = self.chooser.take(now, order.wanted, order.ahead)
        if paid := sum(permit.paid for permit in permits):
            self._writer.submit(Debit(CRAWL_ARM, now, write_ahead.terms, paid))
        for permit in permits:
            ticket = self._ticket_for(permit, order, now)
            self._keep(ticket)
            self._writer.submit(ticket)
        for host in {permit.host for permit in permits}:
            write_ahead.after_request(host)
        for page_id in (self._pages.page_ids[page] for page in drawn_again):
            ticket = self.by_page_id[page_id]
            ticket = self.by_page_id[page_id] = ticket._replace(draws=ticket.draws + 1)
            self._writer.submit(ticket)
        self._writer.submit(FilledOrder(order.id))

    def _ticket_for(self, permit: Permit, order: TicketOrder, now: float) -> TicketRow:
        visit = self._recorder.begin(permit)
        validators = visit.request.validators
        if is_known_by_hash(visit.held[0].copy) and permit.purpose is Purpose.REVISIT:
            validators = trust.to_send(visit.held[0])  # a run would want the body instead
        etag, last_modified = map(echoable, validators or (None, None))
        checked_at = self._planner.arms[0].checked_at[permit.page]
        return TicketRow(
            secrets.token_hex(12),
            order.id,
            self._pages.page_ids[permit.page],
            self._hosts.ids[permit.host],
            permit.purpose.value,
            permit.paid,
            now if isnan(checked_at) else max(now, checked_at),
            permit.time,
            permit.time + order.life,
            etag,
            last_modified,
        )

    def _keep(self, ticket: TicketRow) -> None:
        self.by_page_id[ticket.page_id] = ticket
        heappush(self._expiries, (ticket.expires, ticket.page_id))

    def end(self, ticket: TicketRow, verdict: Verdict | None, status: int = 0) -> None:
        """Once its visit is recorded. Without a verdict, its page is offered again."""
        del self.by_page_id[ticket.page_id]
        if permit := self.permit_of(ticket):
            now = self._clock.now()
            if verdict is None:
                self.chooser.offer_again(permit, now)
            if verdict is not Verdict.DISALLOWED:
                failed = verdict is not None and not 0 < status < 400
                sent = permit._replace(purpose=Purpose(ticket.purpose))
                self._counts.request(sent, status, failed=failed)
            # Such a probe stood behind this visit, and would have found what it has just brought.
            found = Verdict.UNCHANGED if verdict in _GOOD else Verdict.FAILED
            for _ in range(ticket.draws):
                self.chooser.score_without_request(permit.page, found, now)
        self._writer.submit(ticket._replace(result=verdict.value if verdict else LATE))
        self._dispatcher.wake()

    def end_expired(self, now: float) -> bool:
        """Also those whose pages `check` is waiting for. Whether there were any."""
        before = len(self.by_page_id)
        for page in list(self._planner.permits.checks.behind_visit):
            if ticket := self.by_page_id.get(self._pages.page_ids[page]):
                self.end(ticket, None)
        while self.next_expiry <= now:
            ticket = self.by_page_id.get(heappop(self._expiries)[1])
            if ticket and ticket.expires <= now:
                self.end(ticket, None)
        return len(self.by_page_id) < before

    @property
    def next_expiry(self) -> float:
        return self._expiries[0][0] if self._expiries else inf
