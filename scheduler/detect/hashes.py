"""Judge a reply of which another crawler has told only its own hash."""

from scheduler.detect import trust
from scheduler.detect.copy_state import CopyNotes
from scheduler.detect.interface import HeldCopy, Judgement
from scheduler.detect.page_states import ENDED
from scheduler.fetch.reply import Reply
from scheduler.records import Verdict
from store.rows import Copy, State

_SIZE = 8  # of a fetcher's hash as it is stored; that of a body is longer


def is_known_by_hash(copy: Copy) -> bool:
    return len(copy.seen_hash or b"") == _SIZE


def judge_by_hash(held: HeldCopy, reply: Reply, now: float, asked_at: float) -> Judgement:
    """A hash says nothing beside a body's. Any stored body stays, and no rules vouch for it."""
    old, event, age = held.copy, None, None
    if old.checked_at is None or old.state in ENDED:
        verdict, event = Verdict.FIRST, "added"
    elif not is_known_by_hash(old):
        verdict = Verdict.FIRST
    elif old.seen_hash == reply.hash:
        verdict = Verdict.UNCHANGED
        trust.judge_dates(held, reply, now, changed=False)
    else:
        verdict, event = Verdict.CHANGED, "changed"
        trust.judge_validators(held, reply)
        age = trust.judge_dates(held, reply, now, changed=True)
    host = held.host
    host.last_served, host.dirty = max(host.last_served, asked_at), host.dirty or bool(host.missing)
    host.missing = []
    etag, last_modified = trust.to_keep(reply, held.page.url)
    changed = verdict is Verdict.CHANGED
    copy = old._replace(
        state=State.OK.value,
        detail=None,
        etag=etag,
        last_modified=last_modified,
        seen_hash=reply.hash,
        rules=None,
        visits=old.visits + 1,
        changes=old.changes + changed,
        failures=0,
        checked_at=now,
        changed_at=now if changed else old.changed_at,
        notes=CopyNotes.parse(old.notes)._replace(unconfirmed=None).dump(),
    )
    return Judgement(verdict, copy, now, reply.status, event=event, change_age=age)
