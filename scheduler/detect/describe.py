"""What is compared and what is ignored on a page, for people to read."""

from scheduler.content.reading import CompareRules, read
from scheduler.detect.copy_state import CopyNotes
from store.rows import Version

_MOST_EXAMPLES = 12
_MASK_KINDS = {"clock": "a clock", "block": "a block that rotates"}
_SCOPES = {
    "main": "markup, scripts, menus, footers and banners, and labelled clocks, counters and ids",
    "text": "markup and scripts, and labelled clocks, counters and ids",
}


def compared_text(version: Version, rules: CompareRules, copy_notes: str | None) -> str | None:
    """The text of a stored version that is compared; None where bytes are compared."""
    reading = read(version.body, version.content_type, rules)
    return reading.compared(CopyNotes.parse(copy_notes).masks)


def as_ignored(pattern: str) -> str:
    return f"text that matches {pattern}"


def ignored(
    rules: CompareRules, copy_notes: str | None, version: Version | None = None
) -> list[str]:
    """What does not count as a change on a page. With its version, examples from it too."""
    notes = CopyNotes.parse(copy_notes)
    found: list[str] = []
    as_text = rules.compare != "bytes"
    if version is not None:
        as_text = read(version.body, version.content_type, rules, found).text is not None
    lines = []
    if as_text:
        lines.append(_SCOPES["text" if rules.compare == "text" else "main"])
        if rules.compare == "unordered":
            lines.append("the order of its items")
        if rules.select:
            lines.append(f"everything outside {', '.join(rules.select)}")
        lines += [f"elements that match {selector}" for selector in rules.exclude]
        lines += map(as_ignored, rules.ignore)
        lines += list(dict.fromkeys(found))[:_MOST_EXAMPLES]
    for mask in notes.masks:
        kind = _MASK_KINDS.get(mask.shape, "differs at every request")
        lines.append(f"learnt, {kind}: {mask}")
    if notes.order != "kept":
        lines.append(f"the order of its {notes.order}, which the server shuffles")
    if notes.versions:
        lines.append(f"which of {len(notes.versions)} known versions the server sends")
    return lines
