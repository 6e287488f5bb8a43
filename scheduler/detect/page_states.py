"""Findings for the visits that bring no page. Each keeps the last good copy as it is."""

from scheduler.detect.copy_state import Doubt, Notes
from scheduler.detect.finding import Case, Finding
from scheduler.detect.soft_errors import MANY, PATIENT_TRIES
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
_WAIT_FOR_OTHERS = 3.0  # cycles


def no_page(case: Case, reply: Reply, now: float, cycle: float, last_good: float) -> Finding:
    """Judge a fault or an error status. `last_good` is when the host last served some page."""
    if reply.fault:
        verdict = Verdict.DISALLOWED if reply.fault is Fault.DISALLOWED else Verdict.FAILED
        return setback(case, reply, now, verdict, reply.detail or reply.fault.value)
    if reply.status == 410:
        return setback(case, reply, now, Verdict.GONE, "HTTP 410")
    if reply.status == 404:
        return _not_found(case, reply, now, cycle, last_good)
    return setback(case, reply, now, Verdict.FAILED, f"HTTP {reply.status}")


def setback(
    case: Case,
    reply: Reply,
    now: float,
    verdict: Verdict,
    detail: str,
    doubt: Doubt | None = None,
    retry_in: float | None = None,
) -> Finding:
    copy, event, notes = case.copy, None, case.copy.notes
    if copy.state in ENDED and verdict not in (Verdict.GONE, Verdict.MOVED):
        # Only the page itself ends this state, or an outage would publish its end twice.
        verdict, detail, retry_in = Verdict(copy.state), copy.detail or "", None
    elif verdict in (Verdict.GONE, Verdict.MOVED):
        news = copy.state != verdict.value or (verdict is Verdict.MOVED and copy.detail != detail)
        event = verdict.value if news else None
    if doubt or event:
        notes = Notes.parse(notes)._replace(doubt=doubt).dump()
    copy = copy._replace(
        state=_STATES[verdict].value,
        detail=detail,
        visits=copy.visits + 1,
        failures=copy.failures + 1,
        notes=notes,
    )
    status = reply.status or None
    return Finding(
        verdict, copy, now, status, event=event, retry_in=retry_in, private=reply.private
    )


def _not_found(case: Case, reply: Reply, now: float, cycle: float, last_good: float) -> Finding:
    """A page is gone when its 404 repeats while the host serves other pages."""
    copy, host = case.copy, case.host
    if copy.state == State.GONE.value:
        return setback(case, reply, now, Verdict.GONE, "HTTP 404")
    missing: list[int] = host.notes.get("missing", [])  # since the host last served a page
    if copy.version and case.page.id not in missing and len(missing) < MANY:
        missing = host.notes["missing"] = [*missing, case.page.id]
        host.dirty = True
    everywhere = len(missing) >= max(2, min(MANY, host.pages))

    doubt = Notes.parse(copy.notes).doubt
    if doubt is None or doubt.kind != "missing":
        doubt = Doubt("missing", "", now)
        if not everywhere:
            return setback(case, reply, now, Verdict.FAILED, "HTTP 404", doubt)
    elif not everywhere:
        waited = now - doubt.since >= _WAIT_FOR_OTHERS * cycle and copy.failures >= PATIENT_TRIES
        alone = host.pages <= 1 or waited
        if not copy.version or alone or last_good > doubt.since:
            if case.page.id in missing:
                missing.remove(case.page.id)
            return setback(case, reply, now, Verdict.GONE, "HTTP 404")
    elif last_good > doubt.since:
        return setback(case, reply, now, Verdict.GONE, "HTTP 404")
    detail = "HTTP 404, and no other page of the host has been served since"
    return setback(case, reply, now, Verdict.SUSPECT, detail, doubt)
