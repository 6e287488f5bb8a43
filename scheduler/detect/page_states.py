"""Judgements for the visits that bring no page. Each keeps the last good copy as it is."""

from scheduler.content.session_ids import differ_by_tokens
from scheduler.detect.copy_state import MISSING, MOVED, CopyNotes, Unconfirmed
from scheduler.detect.host_notes import MANY
from scheduler.detect.interface import HeldCopy, Judgement
from scheduler.fetch.reply import Fault, Reply
from scheduler.records import Verdict
from store.rows import State

_STATES = {
    Verdict.FAILED: State.FAILING,
    Verdict.SUSPECT: State.SUSPECT,
    Verdict.GONE: State.GONE,
    Verdict.MOVED: State.MOVED,
    Verdict.DISALLOWED: State.DISALLOWED,
}
ENDED = (State.GONE.value, State.MOVED.value)
# Time also passes while the crawl is stopped. Retries back off, so this many take cycles of it.
PATIENT_TRIES = 4
_WAIT_FOR_OTHERS = 3.0  # cycles


def no_page(held: HeldCopy, reply: Reply, now: float, cycle: float) -> Judgement:
    """Judge a fault or an error status."""
    if reply.fault:
        verdict = Verdict.DISALLOWED if reply.fault is Fault.DISALLOWED else Verdict.FAILED
        return setback(held, reply, now, verdict, reply.detail or reply.fault.value)
    if reply.status == 410:
        return setback(held, reply, now, Verdict.GONE, "HTTP 410")
    if reply.status == 404:
        return _not_found(held, reply, now, cycle)
    return setback(held, reply, now, Verdict.FAILED, f"HTTP {reply.status}")


def redirected(
    held: HeldCopy, reply: Reply, move: Unconfirmed, earlier: Unconfirmed | None
) -> Judgement | None:
    """Judge a permanent redirect. None where the reply is to be taken as the page's own."""
    copy, now = held.copy, move.since
    known = copy.state == State.MOVED.value and copy.detail == move.about
    if known or (earlier and (earlier.kind, earlier.about) == (move.kind, move.about)):
        return setback(held, reply, now, Verdict.MOVED, move.about)
    if earlier and earlier.kind == move.kind and differ_by_tokens(earlier.about, move.about):
        return None  # each visitor is sent to a URL of their own, so the page has not moved
    if copy.version:  # what lives at the new URL is not a change to this page
        detail = f"redirects to {move.about}, which has to be confirmed"
        return setback(held, reply, now, Verdict.SUSPECT, detail, move)
    return None


def setback(
    held: HeldCopy,
    reply: Reply,
    now: float,
    verdict: Verdict,
    detail: str,
    unconfirmed: Unconfirmed | None = None,
    retry_in: float | None = None,
) -> Judgement:
    """Count a visit that brought no page, with an event if the page's end is news."""
    copy, event, notes = held.copy, None, held.copy.notes
    if copy.state in ENDED and verdict not in (Verdict.GONE, Verdict.MOVED):
        # Only the page itself ends this state, or an outage would publish its end twice.
        verdict, detail, retry_in = Verdict(copy.state), copy.detail or "", None
    elif verdict in (Verdict.GONE, Verdict.MOVED):
        news = copy.state != verdict.value or (verdict is Verdict.MOVED and copy.detail != detail)
        event = verdict.value if news else None
    if unconfirmed or event:
        notes = CopyNotes.parse(notes)._replace(unconfirmed=unconfirmed).dump()
    copy = copy._replace(
        state=_STATES[verdict].value,
        detail=detail,
        visits=copy.visits + 1,
        failures=copy.failures + 1,
        notes=notes,
    )
    is_move = verdict is Verdict.MOVED or (unconfirmed and unconfirmed.kind == MOVED)
    status = (is_move and reply.moved_by) or reply.status or None
    return Judgement(
        verdict, copy, now, status, event=event, retry_in=retry_in, private=reply.private
    )


def _not_found(held: HeldCopy, reply: Reply, now: float, cycle: float) -> Judgement:
    """A page is gone when its 404 repeats while the host serves other pages."""
    copy, host = held.copy, held.host
    if copy.state == State.GONE.value:
        return setback(held, reply, now, Verdict.GONE, "HTTP 404")
    missing = host.missing
    if copy.version and held.page.id not in missing and len(missing) < MANY:
        missing.append(held.page.id)
        host.dirty = True
    everywhere = len(missing) >= host.many_pages

    unconfirmed = CopyNotes.parse(copy.notes).unconfirmed
    if unconfirmed is None or unconfirmed.kind != MISSING:
        unconfirmed = Unconfirmed(MISSING, "", now)
        if not everywhere:
            return setback(held, reply, now, Verdict.FAILED, "HTTP 404", unconfirmed)
    elif not everywhere:
        waited = (
            now - unconfirmed.since >= _WAIT_FOR_OTHERS * cycle and copy.failures >= PATIENT_TRIES
        )
        alone = host.pages <= 1 or waited
        if not copy.version or alone or host.last_served > unconfirmed.since:
            if held.page.id in missing:
                missing.remove(held.page.id)
            return setback(held, reply, now, Verdict.GONE, "HTTP 404")
    elif host.last_served > unconfirmed.since:
        return setback(held, reply, now, Verdict.GONE, "HTTP 404")
    detail = "HTTP 404, and no other page of the host has been served since"
    return setback(held, reply, now, Verdict.SUSPECT, detail, unconfirmed)
