"""How far a host's validators and dates are believed. Each is a small score in its notes."""

from typing import Literal

from scheduler.detect.host_notes import TRUST_SUBJECTS, HostNotes, stored_note
from scheduler.detect.interface import HeldCopy, Judgement
from scheduler.fetch.reply import Reply, Validators, http_date
from scheduler.records import Verdict

Standing = Literal["trusted", "unproven", "distrusted"]

_TRUSTED, _DISTRUSTED = 3, -3
_MOSTLY = 0.5
_HIGHEST, _LOWEST = 6, -9
_PENALTY = 3  # so that a hint must be right three times in four
_AUDIT_UNPROVEN, _AUDIT_TRUSTED = 10, 40  # one visit in so many is unconditional
_IGNORED = 5  # needless bodies in a row, after which the user is told
_BEFORE_THE_WEB = 662_688_000.0  # 1991
_SHORTEST_DATED_GAP = 10.0  # HTTP dates count whole seconds


def standing(host: HostNotes, subject: str) -> Standing:
    score = host.trust.get(subject, 0)
    return "trusted" if score >= _TRUSTED else "distrusted" if score <= _DISTRUSTED else "unproven"


def standings(stored_notes: str | None) -> dict[str, Standing]:
    """The standing of each of `TRUST_SUBJECTS`, from a host's notes as they are stored."""
    host = HostNotes("")
    host.load(stored_notes)
    return {subject: standing(host, subject) for subject in TRUST_SUBJECTS}


def ignores_validators(stored_notes: str | None) -> bool:
    """Whether a host sends whole pages where a 304 would do, from its notes as they are stored."""
    return stored_note(stored_notes, "needless", 0) >= _IGNORED


def has_false_validator(stored_notes: str | None) -> bool:
    """Whether a host's ETag or Last-Modified is distrusted, from its notes as they are stored."""
    if not stored_notes or "-" not in stored_notes:  # no score is below 0
        return False
    found = standings(stored_notes)
    return "distrusted" in (found["etag"], found["last_modified"])


def note_conditional(held: HeldCopy, reply: Reply, judgement: Judgement) -> None:
    """A request carried the copy's validators. Count an answer that should have been a 304."""
    host, old, new = held.host, held.copy, judgement.copy
    if judgement.verdict is not Verdict.UNCHANGED or reply.url != held.page.url:
        return
    etag, date = reply.validators
    same = new.seen_hash == old.seen_hash or (
        etag == old.etag if old.etag else date == old.last_modified
    )
    count = 0 if reply.status == 304 else min(host.needless_bodies + same, _IGNORED)
    if count != host.needless_bodies:
        host.needless_bodies, host.dirty = count, True


def to_send(held: HeldCopy) -> Validators | None:
    """The copy's validators, less those caught lying; None when it is time for an audit."""
    copy, scores = held.copy, held.host.trust
    etag_score, date_score = scores.get("etag", 0), scores.get("last_modified", 0)
    etag = copy.etag if etag_score >= 0 else None
    last_modified = copy.last_modified if date_score >= 0 else None
    if etag is None and last_modified is None:
        return None
    score = date_score if etag is None else etag_score  # the ETag decides: RFC 9110 §13.2.2
    if (copy.visits + held.page.id) % (_AUDIT_TRUSTED if score >= _TRUSTED else _AUDIT_UNPROVEN):
        return Validators(etag, last_modified)
    return None


def to_keep(reply: Reply, url: str) -> Validators:
    """The reply's validators, less those that could answer 304 for a page that has changed."""
    if reply.url != url:
        return Validators(None, None)
    etag, last_modified = reply.validators
    modified = http_date(last_modified)
    if modified is None:
        return reply.validators
    date = http_date(reply.headers.get("Date"))
    if date is not None and -1 <= date - modified < 1:
        # Another edit within this second would have the same date (RFC 9110 §8.8.2.2), and the
        # same ETag where that is made of the date, as nginx's is.
        made_of_date = etag is not None and b'"%x-' % int(modified) in etag
        return Validators(None if made_of_date else etag, None)
    return Validators(etag, None) if modified < _BEFORE_THE_WEB else reply.validators


def would_be_caught(held: HeldCopy, reply: Reply) -> bool:
    """Whether a validator that is still believed has stayed the same."""
    copy, scores, (etag, last_modified) = held.copy, held.host.trust, reply.validators
    return bool(
        (etag and etag == copy.etag and scores.get("etag", 0) >= 0)
        or (
            last_modified
            and last_modified == copy.last_modified
            and scores.get("last_modified", 0) >= 0
        )
    )


def judge_validators(held: HeldCopy, reply: Reply) -> bool:
    """The content has changed. Give whether a validator failed to move with it."""
    kept = (held.copy.etag, held.copy.last_modified)
    lied = False
    for subject, old, new in zip(TRUST_SUBJECTS, kept, reply.validators, strict=False):
        if old is None or new is None:
            continue
        score = held.host.trust.get(subject, 0)
        if old == new:
            lied = True
            held.host.set_trust(subject, _DISTRUSTED)
        elif score >= 0:  # one lie is enough, for good
            held.host.set_trust(subject, min(score + 1, _TRUSTED))
    return lied


def judge_dates(held: HeldCopy, reply: Reply, now: float, *, changed: bool) -> float | None:
    """Test Last-Modified against what the visit found. Give the change's age, if it is trusted."""
    copy, last_modified = held.copy, reply.validators.last_modified
    if last_modified is None or copy.checked_at is None:
        return None
    if not changed and last_modified == copy.last_modified:
        return None
    modified = http_date(last_modified)
    if modified is None:
        return None
    gap = now - copy.checked_at
    age = server_time(reply, now) - modified  # both on the server's clock, however wrong
    if not changed:
        if age < gap - 1 or (age < 1 and gap > 2):
            _score(held.host, "dates", honest=False)
        return None
    if not -2 <= age <= gap + 2 or (age < 2 and gap > 60):
        _score(held.host, "dates", honest=False)
        return None
    if age >= 2:  # less cannot be told from a date that is always now
        _score(held.host, "dates", honest=True)
    if gap < _SHORTEST_DATED_GAP or standing(held.host, "dates") != "trusted":
        return None
    return min(max(age, 0.5), gap)


def note_lastmod_record(host: HostNotes, precision: float, signals: float) -> None:
    """The planner weighs a source's dates itself. This only sums that up for the user."""
    known = signals >= _TRUSTED
    host.set_trust("lastmod", known * (_TRUSTED if precision >= _MOSTLY else _DISTRUSTED))


def server_time(reply: Reply, now: float) -> float:
    date = http_date(reply.headers.get("Date"))
    if date is None:
        return now
    cached_for = reply.headers.get("Age", "")
    known = cached_for.isascii() and cached_for.isdigit() and len(cached_for) < 10
    # Some caches pass on the origin's Date, and others write their own.
    stale = known and abs(date + int(cached_for) - now) < abs(date - now)
    return date + int(cached_for) if stale else date


def _score(host: HostNotes, subject: str, *, honest: bool) -> None:
    score = host.trust.get(subject, 0) + (1 if honest else -_PENALTY)
    host.set_trust(subject, max(_LOWEST, min(score, _HIGHEST)))
