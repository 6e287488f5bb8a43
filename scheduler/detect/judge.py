"""Judge a reply against a copy. The caller fetches, so the reply may come from anywhere."""

import json
from collections import deque
from collections.abc import Sequence

from scheduler.content.noise.masks import Mask
from scheduler.content.reading import CompareRules
from scheduler.detect import noise, page_states, selectors, soft_errors, trust
from scheduler.detect.comparison import (
    GOOD_STATUSES,
    ReplyComparison,
    heading_of,
    line_count,
    size_of,
)
from scheduler.detect.copy_state import MOVED, SOFT_ERROR, CopyNotes, Fingerprint, Unconfirmed
from scheduler.detect.host_notes import MASKS_REMEMBERED
from scheduler.detect.incidental import is_incidental
from scheduler.detect.interface import HeldCopy, JudgeIO, Judgement
from scheduler.detect.page_states import ENDED
from scheduler.detect.shells import EMPTY_SHELL, STILL_EMPTY, is_empty_shell
from scheduler.detect.templates import HostTemplates
from scheduler.errors import UnreadableError
from scheduler.fetch.reply import Reply, Validators
from scheduler.records import Verdict
from scheduler.rules import RuleBook
from scheduler.settings import Settings
from store.rows import Copy, State, Version

_OK = State.OK.value
_EVENTS = {Verdict.FIRST: "added", Verdict.CHANGED: "changed"}
# The body is stored decoded and whole, so the headers that frame it no longer hold.
_UNSTORED = {"set-cookie", "set-cookie2", "content-encoding", "transfer-encoding", "content-length"}


class Judge:
    """Decides, for all the pages of a run, what each reply means for the copy that is held."""

    def __init__(self, settings: Settings) -> None:
        self.rules = RuleBook(settings)
        self._recent_masks: deque[Mask] = deque(maxlen=MASKS_REMEMBERED)  # learnt on any host
        self._templates = HostTemplates()

    def validators_to_send(self, held: HeldCopy, *, probe: bool = False) -> Validators | None:
        """What makes this visit conditional; None where the whole page is needed."""
        copy = held.copy
        if probe or not (copy.etag or copy.last_modified) or copy.state in ENDED:
            return None
        notes = CopyNotes.parse(copy.notes)
        if notes.unconfirmed or notes.unstable:
            return None
        _, rules_number = self._rules_for(held)
        return trust.to_send(held) if copy.rules == rules_number else None

    async def judge(
        self,
        held: HeldCopy,
        reply: Reply,
        io: JudgeIO,
        *,
        sent: Validators | None = None,
        asked_at: float | None = None,
        probe: bool = False,
    ) -> Judgement:
        """Judge a reply that has just arrived, to a request made at `asked_at` with `sent`."""
        host, now = held.host, io.now()
        if reply.status == 304 and sent and reply.url == held.page.url:
            judgement = _not_modified(held, now)
        elif reply.fault or reply.status not in GOOD_STATUSES:
            return page_states.no_page(held, reply, now, io.cycle)
        else:
            comparison = ReplyComparison(held, reply, io, now, *self._rules_for(held))
            try:
                judgement = await self._compare(comparison)
            except UnreadableError as error:
                return page_states.setback(held, reply, now, Verdict.FAILED, str(error))
            judgement = self._noting_shell(comparison, judgement)
        if judgement.copy.checked_at == now:
            host.last_served = max(host.last_served, now if asked_at is None else asked_at)
            if host.missing:
                host.missing, host.dirty = [], True
        return judgement

    async def stale_copies(
        self, copies: Sequence[HeldCopy], reply: Reply, io: JudgeIO
    ) -> tuple[bool, ...] | None:
        """Whether each arm's copy of one page is stale; None if the reply cannot tell.

        The steps are those of `judge`, but no copy changes and nothing more is fetched. In place
        of a test for noise, each arm goes by what the host and the other arms have learnt.
        """
        if reply.fault or reply.status not in GOOD_STATUSES:
            return None
        rules, now = self._rules_for(copies[0]), io.now()
        comparisons = [ReplyComparison(held, reply, io, now, *rules) for held in copies]
        all_notes = [comparison.notes for comparison in comparisons]
        reading, stale = None, [False] * len(copies)
        for arm, comparison in enumerate(comparisons):
            if comparison.same_bytes:
                continue
            try:
                comparison.reading = reading = reading or await comparison.read(reply)
            except UnreadableError:
                return None
            await comparison.adopt(comparison.notes)
            if comparison.differs and not await noise.is_known(comparison, all_notes):
                if await soft_errors.suspect(comparison):
                    return None
                if await is_incidental(comparison, self._templates, may_fetch=False):
                    continue
                stale[arm] = True
                if comparison.fingerprint.steady:
                    trust.judge_validators(comparison.held, reply)
        return tuple(stale)

    def _rules_for(self, held: HeldCopy) -> tuple[CompareRules, int]:
        rules = CompareRules.of(self.rules.for_page(held.page))
        return rules, rules.number()

    def _noting_shell(self, comparison: ReplyComparison, judgement: Judgement) -> Judgement:
        """Only a reply that was read can tell; of the same bytes, what was said before stands."""
        reading, said = getattr(comparison, "reading", None), comparison.held.copy.detail
        shell = is_empty_shell(reading) if reading else said in (EMPTY_SHELL, STILL_EMPTY)
        if not shell or judgement.copy.state != _OK:
            return judgement
        rules = self.rules.for_page(comparison.held.page)
        if rules.select:  # a selector may well pick a single line
            return judgement
        detail = STILL_EMPTY if rules.render else EMPTY_SHELL
        return judgement._replace(copy=judgement.copy._replace(detail=detail))

    async def _compare(self, comparison: ReplyComparison) -> Judgement:
        """Judge a reply that has a good status: a move, the copy, a soft error, noise or news."""
        held, reply, notes = comparison.held, comparison.reply, comparison.notes
        unconfirmed, move = notes.unconfirmed, None
        if reply.moved_to and reply.moved_to != held.page.url:
            move = Unconfirmed(MOVED, reply.moved_to, comparison.now)
            if judgement := page_states.redirected(held, reply, move, unconfirmed):
                return judgement
        if unconfirmed or move:
            notes = comparison.notes = notes._replace(unconfirmed=move)

        noisy = bool(notes.masks) or notes.unstable
        if comparison.same_bytes and comparison.same_rules and not (noisy or unconfirmed):
            return _unchanged(comparison)
        await comparison.read_reply()
        if noisy and comparison.same_rules:
            notes = await noise.forget_stopped(comparison)
        await comparison.adopt(notes)
        await selectors.note_unmatched(comparison)

        if not comparison.differs:
            if unconfirmed and unconfirmed.kind == SOFT_ERROR:
                held.host.forget_soft_error(unconfirmed.about)
            return _unchanged(comparison)
        if comparison.same_bytes and not comparison.same_rules:
            # Not the page but the rules have changed, and now count what once went unstored.
            return _unchanged(comparison, _new_version(comparison))
        if await comparison.holds_only_the_way_here():
            return _unchanged(comparison, _new_version(comparison))
        suspected = await soft_errors.suspect(comparison)
        if suspected and (judgement := soft_errors.hold(comparison, suspected, unconfirmed)):
            return judgement
        if not held.copy.version or held.copy.state in ENDED:
            return _first(comparison)

        learnt, steady = await noise.learn(comparison, self._recent_masks)
        if learnt != comparison.notes:
            await comparison.adopt(learnt)
            if await comparison.only_noise_under(learnt):
                return _unchanged(comparison)
        if await is_incidental(comparison, self._templates, may_fetch=True):
            comparison.fingerprint = comparison.fingerprint._replace(
                digest=comparison.digest, lines=line_count(comparison.reading), drifted=True
            )
            return _unchanged(comparison)
        return _changed(comparison, steady)


def _not_modified(held: HeldCopy, now: float) -> Judgement:
    copy = held.copy
    fingerprint = Fingerprint.unpack(copy.fingerprint)
    copy = copy._replace(
        state=_OK,
        detail=EMPTY_SHELL if copy.detail == EMPTY_SHELL else None,
        fingerprint=fingerprint._replace(after_304=True).pack(),
        visits=copy.visits + 1,
        failures=0,
        checked_at=now,
    )
    return Judgement(Verdict.UNCHANGED, copy, now, 304)


def _first(comparison: ReplyComparison) -> Judgement:
    """A first copy, or a new one of a page that had gone."""
    version = _new_version(comparison)
    return _good_visit(comparison, Verdict.FIRST, comparison.fingerprint, version)


def _unchanged(comparison: ReplyComparison, version: Version | None = None) -> Judgement:
    held, fingerprint = comparison.held, comparison.fingerprint
    if held.copy.state in ENDED:  # those who were told of its end must hear of it again
        return _good_visit(comparison, Verdict.FIRST, fingerprint, version)
    trust.judge_dates(held, comparison.reply, comparison.now, changed=False)
    fingerprint = fingerprint._replace(steady=True)
    return _good_visit(comparison, Verdict.UNCHANGED, fingerprint, version)


def _changed(comparison: ReplyComparison, steady: bool) -> Judgement:
    held, reply, old = comparison.held, comparison.reply, comparison.fingerprint
    version = _new_version(comparison)
    fingerprint = comparison.fingerprint._replace(
        previous_digest=old.digest,
        changed_on=(held.copy.visits + 1) % 2**16,
        streak=min(comparison.streak + 1, 255),
        steady=steady,
        reverted=comparison.digest == old.previous_digest,
    )
    # A change that was once taken for noise, or may yet be noise, proves no lie.
    certain = steady and not comparison.same_bytes
    # After false 304s, the change may be from any time since the last full reply.
    undated = certain and trust.judge_validators(held, reply) and old.after_304
    age = trust.judge_dates(held, reply, comparison.now, changed=True)
    judgement = _good_visit(comparison, Verdict.CHANGED, fingerprint, version)
    return judgement._replace(change_age=None if undated else age, undated=undated)


def _new_version(comparison: ReplyComparison) -> Version:
    """Make the reply the copy: take its fingerprint, and give what is to be stored of it."""
    reply, reading = comparison.reply, comparison.reading
    comparison.fingerprint = comparison.fingerprint._replace(
        digest=comparison.digest,
        size=size_of(reading),
        heading=heading_of(reading),
        lines=line_count(reading),
        letters=comparison.letters,
        drifted=False,
    )
    headers = [pair for pair in reply.headers.items() if pair[0].lower() not in _UNSTORED]
    content_type = reply.headers.get("Content-Type")
    if content_type is not None and not (content_type.isascii() and content_type.isprintable()):
        content_type = "".join(char for char in content_type if " " <= char <= "~")
    url = None if reply.url == comparison.held.page.url else reply.url
    return Version(comparison.body_hash, reply.body, content_type, json.dumps(headers), url)


def _good_visit(
    comparison: ReplyComparison, verdict: Verdict, fingerprint: Fingerprint, version: Version | None
) -> Judgement:
    """The copy as it stands after a visit that brought the page."""
    reply, notes, now = comparison.reply, comparison.notes, comparison.now
    old, changed = comparison.held.copy, verdict is Verdict.CHANGED
    etag, last_modified = trust.to_keep(reply, comparison.held.page.url)
    if fingerprint.after_304:
        fingerprint = fingerprint._replace(after_304=False)
    detail = None
    if notes.unstable:
        detail = "takes turns between versions" if notes.versions else "shuffles its content"
    copy = Copy(
        state=State.UNSTABLE.value if detail else _OK,
        detail=detail,
        etag=etag,
        last_modified=last_modified,
        seen_hash=comparison.body_hash,
        fingerprint=fingerprint.pack(),
        rules=comparison.rules_number,
        version=old.version + (version is not None),
        visits=old.visits + 1,
        changes=old.changes + changed,
        checked_at=now,
        changed_at=now if changed else old.changed_at,
        notes=notes.dump(),
    )
    event = _EVENTS.get(verdict)
    sketch = None
    if sketched := comparison.sketched:
        sketch = sketched.to_store(comparison.body_hash, comparison.rules, is_version=bool(version))
    return Judgement(
        verdict, copy, now, reply.status, version, event, private=reply.private, sketch=sketch
    )
