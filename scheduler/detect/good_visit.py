"""Findings for the visits that bring the page, and the copy as each leaves it."""

from typing import NamedTuple

from scheduler.detect import trust
from scheduler.detect.comparison import version_of
from scheduler.detect.copy_state import Marks, Notes, on_hearsay
from scheduler.detect.finding import Case, Finding
from scheduler.detect.page_states import ENDED
from scheduler.fetch.reply import Reply
from scheduler.records import Verdict
from store.rows import Copy, State, Version

_OK = State.OK.value


class GoodVisit(NamedTuple):
    case: Case
    reply: Reply
    now: float
    body_hash: bytes
    rules: int

    def first(self, marks: Marks, notes: Notes) -> Finding:
        """A first copy, or a new one of a page that had gone."""
        marks = marks._replace(claim=trust.claim_mark(self.case.page.lastmod), unclaimed=False)
        return self._finding(Verdict.FIRST, marks, notes, version_of(self.reply), "added")

    def unchanged(self, marks: Marks, notes: Notes, version: Version | None = None) -> Finding:
        if self.case.copy.state in ENDED:  # those who were told of its end must hear of it again
            return self._finding(Verdict.FIRST, marks, notes, version, "added")
        trust.judge_dates(self.case, self.reply, self.now, changed=False)
        marks = trust.judge_claim(self.case, marks, changed=False)._replace(vetted=True)
        notes = notes._replace(reordered=False) if notes.reordered else notes
        return self._finding(Verdict.UNCHANGED, marks, notes, version, None)

    def changed(self, marks: Marks, notes: Notes) -> Finding:
        case, reply = self.case, self.reply
        # A change that was once taken for noise, or may yet be noise, proves no lie.
        certain = marks.vetted and self.body_hash != case.copy.seen_hash
        # After false 304s, the change may be from any time since the last full reply.
        undated = certain and trust.judge_validators(case, reply) and marks.hearsay
        age = trust.judge_dates(case, reply, self.now, changed=True)
        marks = trust.judge_claim(case, marks, changed=True)
        finding = self._finding(Verdict.CHANGED, marks, notes, version_of(reply), "changed")
        return finding._replace(change_age=None if undated else age, undated=undated)

    def _finding(
        self,
        verdict: Verdict,
        marks: Marks,
        notes: Notes,
        version: Version | None,
        event: str | None,
    ) -> Finding:
        old, changed = self.case.copy, verdict is Verdict.CHANGED
        etag, last_modified = trust.to_keep(self.reply, self.case.page.url)
        detail = None
        if notes.unstable:
            detail = "takes turns between versions" if notes.versions else "shuffles its content"
        copy = Copy(
            state=State.UNSTABLE.value if detail else _OK,
            detail=detail,
            etag=etag,
            last_modified=last_modified,
            seen_hash=self.body_hash,
            fingerprint=(marks._replace(hearsay=False) if marks.hearsay else marks).pack(),
            rules=self.rules,
            version=old.version + (version is not None),
            visits=old.visits + 1,
            changes=old.changes + changed,
            checked_at=self.now,
            changed_at=self.now if changed else old.changed_at,
            notes=notes.dump(),
        )
        reply = self.reply
        return Finding(verdict, copy, self.now, reply.status, version, event, private=reply.private)


def not_modified(case: Case, now: float) -> Finding:
    c = case.copy
    assert c.fingerprint is not None
    packed = c.fingerprint
    if case.page.lastmod is not None:
        packed = trust.judge_claim(case, Marks.unpack(packed), changed=False).pack()
    copy = Copy(
        _OK, None, c.etag, c.last_modified, c.seen_hash, on_hearsay(packed), c.rules, c.version,
        c.visits + 1, c.changes, 0, now, c.changed_at, c.notes,
    )  # fmt: skip
    return Finding(Verdict.UNCHANGED, copy, now, 304)
