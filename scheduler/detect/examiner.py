"""Visit one copy, and say what the reply means. All I/O goes through the errands it is given."""

from collections.abc import Sequence

from xxhash import xxh3_128_digest

from scheduler.content.reading import Rules
from scheduler.detect import host_noise, noise, page_states, soft_errors, trust
from scheduler.detect.comparison import (
    GOOD_STATUSES,
    Inquiry,
    digest_of,
    heading_of,
    read_reply,
    size_of,
    version_of,
)
from scheduler.detect.copy_state import NO_DIGEST, Doubt, Marks, Notes
from scheduler.detect.finding import Case, Errands, Finding, HostMemory
from scheduler.detect.good_visit import GoodVisit, not_modified
from scheduler.fetch.reply import Reply
from scheduler.records import Verdict
from scheduler.settings import Settings
from store.rows import State


class Examiner:
    def __init__(self, settings: Settings) -> None:
        by_host = {name: Rules.for_host(settings, name) for name in settings.hosts}
        self._rules = {name: (rules, rules.number()) for name, rules in by_host.items()}
        self._default_rules = (Rules(settings.compare), Rules(settings.compare).number())
        self._last_good: dict[str, float] = {}  # when each host's latest good visit began
        self._shared = host_noise.Shared()
        self._announced: set[tuple[int, int]] = set()

    async def visit(self, case: Case, errands: Errands, *, probe: bool) -> Finding:
        """Fetch the page and judge the reply. A probe is unconditional."""
        copy, host = case.copy, case.host
        rules, rules_number = self._rules.get(host.name, self._default_rules)
        notes = Notes.parse(copy.notes)
        plain = copy.rules == rules_number and not (notes.doubt or notes.unstable)
        may_ask = plain and not probe and copy.state not in page_states.ENDED
        sent = trust.to_send(case) if may_ask else None

        started = errands.now()
        reply = await errands.fetch(sent)
        now = errands.now()
        if reply.status == 304 and sent and reply.url == case.page.url:
            finding = not_modified(case, now)
        elif reply.fault or reply.status not in GOOD_STATUSES:
            last_good = self._last_good.get(host.name, 0.0)
            return page_states.no_page(case, reply, now, errands.cycle, last_good)
        else:
            finding = await self._judge(case, errands, reply, now, notes, rules, rules_number)
        if finding.copy.checked_at == now:
            self._served(host, started)
        if self._announced and (case.arm, case.page.id) in self._announced:
            self._announced.remove((case.arm, case.page.id))
            if finding.verdict is Verdict.CHANGED and not probe and copy.checked_at is not None:
                # The change chose the time of this visit, so its being recent says nothing. What
                # the source tells is that the whole gap held this one change.
                return finding._replace(change_age=now - copy.checked_at)
        return finding

    async def score(self, cases: Sequence[Case], errands: Errands) -> tuple[bool, ...] | None:
        """Fetch the page once, and say for each copy whether it is stale; None if unknown."""
        reply = await errands.fetch(None)
        if reply.fault or reply.status not in GOOD_STATUSES:
            return None
        now, host = errands.now(), cases[0].host
        rules, rules_number = self._rules.get(host.name, self._default_rules)
        raw = xxh3_128_digest(reply.body)
        if all(case.copy.seen_hash == raw for case in cases):
            return (False,) * len(cases)
        reading = await read_reply(reply, rules)
        all_notes = [Notes.parse(case.copy.notes) for case in cases]
        stale = []
        for case, notes in zip(cases, all_notes, strict=True):
            marks = Marks.unpack(case.copy.fingerprint)
            inquiry = Inquiry(case, errands, rules, reply, reading, now, marks)
            digest = await digest_of(reading, notes)
            same = case.copy.rules == rules_number and _is_known(digest, marks.digest, notes)
            if same or case.copy.seen_hash == raw or await _only_noise(inquiry, all_notes):
                stale.append(False)
            elif await soft_errors.suspect(inquiry):
                return None
            else:
                stale.append(True)
                if marks.vetted:
                    trust.judge_validators(case, reply)
        return tuple(stale)

    def announces_change(self, case: Case, lastmod: float, now: float) -> bool:
        """A source's lastmod for the page has moved: should its visit be brought forward?"""
        if not trust.believes_claim(case, lastmod, now):
            return False
        self._announced.add((case.arm, case.page.id))
        return True

    def _served(self, host: HostMemory, started: float) -> None:
        self._last_good[host.name] = max(started, self._last_good.get(host.name, 0.0))
        if host.notes.pop("missing", None):
            host.dirty = True

    async def _judge(
        self,
        case: Case,
        errands: Errands,
        reply: Reply,
        now: float,
        notes: Notes,
        rules: Rules,
        rules_number: int,
    ) -> Finding:
        copy, doubt = case.copy, notes.doubt
        moving = None
        if reply.moved_to and reply.moved_to != case.page.url:
            moving = Doubt("moved", reply.moved_to, now)
            known = copy.state == State.MOVED.value and copy.detail == moving.about
            if known or (doubt and doubt[:2] == moving[:2]):
                return page_states.setback(case, reply, now, Verdict.MOVED, moving.about)
            if copy.version:  # what lives at the new URL is not a change to this page
                detail = f"redirects to {moving.about}, which has to be confirmed"
                return page_states.setback(case, reply, now, Verdict.SUSPECT, detail, moving)
        if doubt or moving:
            notes = notes._replace(doubt=moving)

        marks = Marks.unpack(copy.fingerprint)
        raw = xxh3_128_digest(reply.body)
        same_bytes, same_rules = raw == copy.seen_hash, copy.rules == rules_number
        visit = GoodVisit(case, reply, now, raw, rules_number)
        if same_bytes and same_rules and not (notes.masks or notes.unstable or doubt):
            return visit.unchanged(marks, notes)

        reading = await read_reply(reply, rules)
        inquiry = Inquiry(case, errands, rules, reply, reading, now, marks)
        made_with = notes if same_rules else None
        if not same_rules:
            notes = notes._replace(versions=())
        elif notes.masks or notes.unstable:
            shown = await digest_of(reading, Notes(masks=notes.masks)) if notes.unstable else b""
            notes = noise.settle(notes, inquiry, shown.hex(), same_bytes=same_bytes)
        digest = await digest_of(reading, notes)
        marks = inquiry.marks = await _rebased(inquiry, made_with, notes)

        if same_bytes and not same_rules and digest != marks.digest:
            # Not the page but the rules have changed, and now count what once went unstored.
            return visit.unchanged(_marks_of(inquiry, digest), notes, version_of(reply))
        if not _is_known(digest, marks.digest, notes):
            if suspicion := await soft_errors.suspect(inquiry):
                last_good = self._last_good.get(case.host.name, 0.0)
                if hold := soft_errors.hold(inquiry, suspicion, doubt, last_good=last_good):
                    return page_states.setback(case, reply, now, Verdict.SUSPECT, *hold)
            if not copy.version or copy.state in page_states.ENDED:
                return visit.first(_marks_of(inquiry, digest), notes)
            return await _differs(inquiry, visit, notes, digest, self._shared)
        if doubt and doubt.kind == "stand-in":
            soft_errors.forget(case.host, doubt.about)
        return visit.unchanged(marks, notes)


async def _differs(
    inquiry: Inquiry, visit: GoodVisit, notes: Notes, digest: bytes, shared: host_noise.Shared
) -> Finding:
    """The reply is the page, and differs from the copy: by noise, or by a change."""
    copy, (etag, last_modified) = inquiry.case.copy, inquiry.reply.validators
    # A weak validator rightly stays put through noise, so look before calling it a lie.
    stuck = (
        etag == copy.etag if etag else bool(last_modified and last_modified == copy.last_modified)
    )
    urgent = stuck and inquiry.marks.hearsay
    learnt, vetted = await noise.test(inquiry, notes, digest, shared, urgent=urgent)
    marks = inquiry.marks
    if learnt != notes:
        marks = await _rebased(inquiry, notes, learnt)
        digest = await digest_of(inquiry.reading, learnt)
        taking_turns = marks.digest.hex() in learnt.versions and digest.hex() in learnt.versions
        if digest == marks.digest or taking_turns:
            return visit.unchanged(marks, learnt)
    new = _marks_of(inquiry, digest)._replace(
        previous=marks.digest,
        changed_on=(copy.visits + 1) % 2**16,
        streak=min(inquiry.streak + 1, 255),
        vetted=vetted,
        returned=digest == marks.previous,
    )
    return visit.changed(new, learnt)


async def _rebased(inquiry: Inquiry, made_with: Notes | None, notes: Notes) -> Marks:
    """The copy's marks, made again from its stored bytes if they were made in another way."""
    alike = made_with and (made_with.masks, made_with.order) == (notes.masks, notes.order)
    if alike or not inquiry.case.copy.version or (stored := await inquiry.stored()) is None:
        return inquiry.marks
    old = stored[1]
    return inquiry.marks._replace(
        digest=await digest_of(old, notes),
        previous=NO_DIGEST,
        size=size_of(old),
        heading=heading_of(old),
    )


async def _only_noise(inquiry: Inquiry, all_notes: list[Notes]) -> bool:
    """For an arm that has not met the page's noise yet, go by what the host and other arms know."""
    stored = await inquiry.stored() if inquiry.case.copy.version else None
    if stored is None:
        return False
    known = host_noise.noise(inquiry.case.host, sure=False) if not inquiry.marks.vetted else []
    masks = await noise.known_masks(inquiry, known)
    for notes in all_notes:
        if masks:
            notes = notes._replace(masks=(*notes.masks, *masks))
        old, new = await digest_of(stored[1], notes), await digest_of(inquiry.reading, notes)
        if old == new or {old.hex(), new.hex()} <= set(notes.versions):
            return True
    return False


def _is_known(digest: bytes, held: bytes, notes: Notes) -> bool:
    return digest == held or digest.hex() in notes.versions


def _marks_of(inquiry: Inquiry, digest: bytes) -> Marks:
    reading = inquiry.reading
    return inquiry.marks._replace(digest=digest, size=size_of(reading), heading=heading_of(reading))
