"""What another crawler brought back becomes a reply, which is judged and stored like any other."""

import json
from functools import partial

from multidict import CIMultiDict

from scheduler.detect.hashes import is_known_by_hash
from scheduler.fetch.reply import (
    Fault,
    Reply,
    Validators,
    failure,
    is_throttling,
    retry_after,
)
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.threads import in_background
from scheduler.live.tickets.open_tickets import OpenTickets, echoable
from scheduler.live.visit.recorder import Recorder, SharedProbeScore, Visit
from scheduler.records import HostHealth, Purpose
from store.logs import last_hashes
from store.rows import CRAWL_ARM, Estimate
from store.run.writer import Writer
from store.tickets.rows import AnswerRow, TicketRow
from store.tickets.serving import read_answers

DISALLOWED = "disallowed"  # the `error` for a page that robots.txt kept the fetcher from


class AnswerTaker:
    """Gives the answers for this worker's open tickets to the recorder."""

    def __init__(
        self,
        writer: Writer,
        dispatcher: Dispatcher,
        tickets: OpenTickets,
        recorder: Recorder,
    ) -> None:
        self._planner, self._clock, self._pages, self._hosts, _ = dispatcher.schedule
        self._writer, self._db, self._write_ahead = writer, writer.db, dispatcher.write_ahead
        self._tickets, self._recorder = tickets, recorder

    async def take(self, answered: list[TicketRow]) -> None:
        answers = await in_background(partial(read_answers, self._db, [t.id for t in answered]))
        bare = [t.page_id for t in answered if t.id in answers and answers[t.id].body is None]
        logged = await in_background(partial(last_hashes, self._db, bare)) if bare else {}
        for ticket in answered:
            if ticket.id in answers and self._is_open(ticket):
                await self._take(ticket, answers[ticket.id], logged.get(ticket.page_id))

    def _is_open(self, ticket: TicketRow) -> bool:
        """Its host may have gone to another worker while this one waited."""
        return self._tickets.by_page_id.get(ticket.page_id) is ticket

    async def _take(
        self, ticket: TicketRow, answer: AnswerRow, logged: tuple[float, bytes] | None
    ) -> None:
        planner, recorder, permit = self._planner, self._recorder, self._tickets.permit_of(ticket)
        if permit is None or not planner.is_tracked(permit.page):
            return self._tickets.end(ticket, None)
        if (self._pages.copy(0, permit.page).checked_at or 0.0) > ticket.issued_at:
            return self._tickets.end(ticket, None)  # a killed worker had stored this very visit
        time = max(min(answer.time, self._clock.now()), ticket.issued_at)
        visit = recorder.begin(permit._replace(purpose=Purpose(ticket.purpose)))
        held = visit.held[0]
        if logged and held.copy.checked_at is None and logged[0] < time:
            # All that is known of the fetcher's copy is in its imported log.
            copy = held.copy._replace(checked_at=logged[0], seen_hash=logged[1])
            visit.held[0], planner.arms[0].checked_at[permit.page] = (
                held._replace(copy=copy),
                logged[0],
            )
        sent = Validators(ticket.etag, ticket.last_modified)
        # A fetcher that keeps the copies itself may also have sent validators of its own.
        may_be_304 = any(sent) or (answer.status == 304 and is_known_by_hash(visit.held[0].copy))
        request = visit.request._replace(validators=sent if may_be_304 else None)
        visit = visit._replace(request=request, began=min(ticket.not_before, time), ended=time)
        reply = self._reply(request.url, answer)
        judgement = await recorder.judge(visit, reply)
        assert not isinstance(judgement, SharedProbeScore)
        if not self._is_open(ticket) or not planner.is_tracked(permit.page):
            return None
        if reply.fault is not Fault.DISALLOWED:
            self._note_request(visit, reply, time)
        is_probe = ticket.purpose == Purpose.PROBE
        if not (is_probe and self._tickets.chooser.begin_probe(permit.page, time)):
            visit = visit._replace(permit=permit)
        recorder.record(visit, judgement)
        if reply.fault is Fault.DISALLOWED:  # a repeat leaves no row, but the next call must know
            retry_at = planner.arms[0].next_visit(permit.page)
            self._writer.submit(Estimate(CRAWL_ARM, ticket.page_id, None, None, retry_at))
        return self._tickets.end(ticket, judgement.verdict, answer.status)

    def _reply(self, url: str, answer: AnswerRow) -> Reply:
        if answer.error == DISALLOWED:
            return failure(url, Fault.DISALLOWED, "robots.txt disallows it")
        if not answer.status or (answer.error and answer.status < 300):
            fault = Fault.BROKEN if answer.status else Fault.CONNECTION
            return failure(url, fault, answer.error or "the fetcher got no answer")
        headers = CIMultiDict[str](json.loads(answer.headers))
        given = (headers.get(name, "").encode() for name in ("ETag", "Last-Modified"))
        validators, body = Validators(*map(echoable, given)), answer.body or b""
        return Reply(answer.url or url, answer.status, headers, body, validators, hash=answer.hash)

    def _note_request(self, visit: Visit, reply: Reply, time: float) -> None:
        """The host's delay also runs from the real end of the request, and it may be in trouble."""
        host, hosts = visit.permit.host, self._hosts
        self._planner.put_off(host, time + self._planner.hosts.delay[host])
        self._write_ahead.after_request(host)
        cause = reply.detail or f"HTTP {reply.status}"
        if reply.status == visit.own_status and reply.status != 429:
            return
        if is_throttling(reply):
            hosts.note_trouble(host, HostHealth.THROTTLED, cause, retry_after(reply.headers, time))
        elif reply.status >= 500 or reply.fault is Fault.CONNECTION:
            hosts.note_trouble(host, HostHealth.FAILED, cause)
        else:
            hosts.note_answer(host)
