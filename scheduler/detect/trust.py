"""How far a host's validators and dates are believed. Each is a small score in its notes."""

import json
from collections.abc import Mapping
from typing import Any, Literal
from zlib import crc32

from scheduler.detect.copy_state import Marks
from scheduler.detect.finding import Case, HostMemory
from scheduler.fetch.reply import Reply, Validators, http_date
from scheduler.units import DAY

Standing = Literal["trusted", "unproven", "distrusted"]
# The two validators; Last-Modified as the time of a change; a source's lastmod.
SUBJECTS = ("etag", "last_modified", "dates", "lastmod")
NO_VALIDATORS = Validators(None, None)

_TRUSTED, _DISTRUSTED = 3, -3
_HIGHEST, _LOWEST = 6, -9
_PENALTY = 3  # so that a hint must be right three times in four
_AUDIT_UNPROVEN, _AUDIT_TRUSTED = 10, 40  # one visit in so many is unconditional
_BEFORE_THE_WEB = 662_688_000.0  # 1991
_SHORTEST_DATED_GAP = 10.0  # HTTP dates count whole seconds


def standing(notes: Mapping[str, Any], subject: str) -> Standing:
    score = notes.get(subject, 0)
    return "trusted" if score >= _TRUSTED else "distrusted" if score <= _DISTRUSTED else "unproven"


def standings(host_notes: str | Mapping[str, Any] | None) -> dict[str, Standing]:
    """The standing of each of `SUBJECTS`, from a host's notes as stored or parsed."""
    notes = json.loads(host_notes) if isinstance(host_notes, str) else host_notes or {}
    return {subject: standing(notes, subject) for subject in SUBJECTS}


def to_send(case: Case) -> Validators | None:
    """The copy's validators, less those caught lying; None when it is time for an audit."""
    copy, notes = case.copy, case.host.notes
    etag_score, date_score = notes.get("etag", 0), notes.get("last_modified", 0)
    etag = copy.etag if etag_score >= 0 else None
    last_modified = copy.last_modified if date_score >= 0 else None
    if etag is None and last_modified is None:
        return None
    score = date_score if etag is None else etag_score  # the ETag decides: RFC 9110 §13.2.2
    if (copy.visits + case.page.id) % (_AUDIT_TRUSTED if score >= _TRUSTED else _AUDIT_UNPROVEN):
        return Validators(etag, last_modified)
    return None


def to_keep(reply: Reply, url: str) -> Validators:
    """The reply's validators, less those that could answer 304 for a page that has changed."""
    if reply.url != url:
        return NO_VALIDATORS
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


def would_be_caught(case: Case, reply: Reply) -> bool:
    """Whether a validator that is still believed has stayed the same."""
    copy, notes, (etag, last_modified) = case.copy, case.host.notes, reply.validators
    return bool(
        (etag and etag == copy.etag and notes.get("etag", 0) >= 0)
        or (
            last_modified
            and last_modified == copy.last_modified
            and notes.get("last_modified", 0) >= 0
        )
    )


def judge_validators(case: Case, reply: Reply) -> bool:
    """The content has changed. Give whether a validator failed to move with it."""
    held = (case.copy.etag, case.copy.last_modified)
    lied = False
    for subject, old, new in zip(SUBJECTS, held, reply.validators, strict=False):
        if old is None or new is None:
            continue
        score = case.host.notes.get(subject, 0)
        if old == new:
            lied = True
            _set(case.host, subject, _DISTRUSTED)
        elif score >= 0:  # one lie is enough, for good
            _set(case.host, subject, min(score + 1, _TRUSTED))
    return lied


def judge_dates(case: Case, reply: Reply, now: float, *, changed: bool) -> float | None:
    """Test Last-Modified against what the visit found. Give the change's age, if it is trusted."""
    copy, last_modified = case.copy, reply.validators.last_modified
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
            _score(case.host, "dates", honest=False)
        return None
    if not -2 <= age <= gap + 2 or (age < 2 and gap > 60):
        _score(case.host, "dates", honest=False)
        return None
    if age >= 2:  # less cannot be told from a date that is always now
        _score(case.host, "dates", honest=True)
    if gap < _SHORTEST_DATED_GAP or standing(case.host.notes, "dates") != "trusted":
        return None
    return min(max(age, 0.5), gap)


def judge_claim(case: Case, marks: Marks, *, changed: bool) -> Marks:
    """Test a source's lastmod: it should move when the page changes, and only then."""
    if case.page.lastmod is None:
        return marks
    claim = claim_mark(case.page.lastmod)
    unclaimed = changed or marks.unclaimed  # a source may be read only after the visit
    if marks.claim and claim != marks.claim:
        _score(case.host, "lastmod", honest=unclaimed)
        unclaimed = False
    return marks._replace(claim=claim, unclaimed=unclaimed)


def claim_mark(lastmod: float | None) -> int:
    return 0 if lastmod is None else crc32(b"%.3f" % lastmod) % 0xFFFF + 1


def believes_claim(case: Case, lastmod: float, now: float) -> bool:
    """Whether a new lastmod is trusted, and tells of a change that the copy may lack."""
    previous, checked_at = case.page.lastmod, case.copy.checked_at
    if checked_at is None or standing(case.host.notes, "lastmod") != "trusted":
        return False
    if (previous is not None and lastmod <= previous) or lastmod > now + DAY:
        return False
    # The source's clock may be off, so the claim's own time settles only the clear cases.
    marks = Marks.unpack(case.copy.fingerprint)
    if marks.unclaimed:
        return lastmod > checked_at
    return lastmod + DAY > checked_at


def server_time(reply: Reply, now: float) -> float:
    date = http_date(reply.headers.get("Date"))
    if date is None:
        return now
    cached_for = reply.headers.get("Age", "")
    known = cached_for.isascii() and cached_for.isdigit() and len(cached_for) < 10
    # Some caches pass on the origin's Date, and others write their own.
    stale = known and abs(date + int(cached_for) - now) < abs(date - now)
    return date + int(cached_for) if stale else date


def _score(host: HostMemory, subject: str, *, honest: bool) -> None:
    score = host.notes.get(subject, 0) + (1 if honest else -_PENALTY)
    _set(host, subject, max(_LOWEST, min(score, _HIGHEST)))


def _set(host: HostMemory, subject: str, score: int) -> None:
    if host.notes.get(subject, 0) != score:
        host.notes[subject] = score
        host.dirty = True
