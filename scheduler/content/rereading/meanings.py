"""Whether two tokens of markup mean the same to a reading. In doubt, they do not."""

import html
import re
from collections.abc import Collection
from typing import NamedTuple

from scheduler.content.nesting import has_too_many_attributes
from scheduler.content.page.breaks import may_hold_the_same
from scheduler.content.page.grounds import KEY, key_of
from scheduler.content.page.main_content import hints_in_names, hints_in_source
from scheduler.content.page.placing import (
    CONTROLS,
    LONGEST_PLACING_SCRIPT,
    QUOTED_NAME,
    UNDISPLAYED,
)
from scheduler.content.page.spelling import PREFORMATTED_STYLE
from scheduler.content.rereading.tokens import StartTag, differing_tags_within, start_tag


def _names(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


# The attributes that a reading or the parser may use. Of the noted ones, the grounds tell which
# values it did use.
_FIXED = _names(
    "role hidden srcdoc for target itemprop colspan selected encoding shadowrootmode "
    + " ".join(CONTROLS)
)
_FIXED_IN_INPUT = _FIXED | _names("type name checked")
_NOTED = _names("id class href src data-src alt aria-label title content")
# The parser reopens at most three of these that are alike in all their attributes.
_COUNTED_IF_ALIKE = _names("b big code em font i nobr s small strike strong tt u")
_SILENT_IN_HEAD = re.compile(rb"(?i)<(?:!--|meta|link|base|script|style)")
_ODDLY_WRITTEN = re.compile(r"[<\0\r]|&(?!(?:amp|quot|gt|#39|#x27);)")
_ESCAPE = re.compile(r"&(?:#|(?!amp;|quot;)\w+;)")
_SEARCHED_FOR = (b"ld+json", *(name.encode() for name in CONTROLS if name.endswith("target")))


class MarkupMeanings(NamedTuple):
    """Judges markup by the values and the streamed parts that one reading of the page used."""

    values: Collection[int]
    parts: frozenset[str]

    def alike(self, old: bytes, new: bytes) -> bool:
        if old.startswith(b"<!--"):  # React marks its parts with `$`
            return new.startswith(b"<!--") and b"$" not in old and b"$" not in new
        before, after = start_tag(old), start_tag(new)
        if before is None or after is None or not self._alike_tags(before, after):
            return False
        if before.name == b"script":
            same = before.rest == after.rest and _type_of(before) == _type_of(after)
            return same or (self._is_idle(before) and self._is_idle(after))
        if before.rest == after.rest or before.name == b"style":
            return True
        if before.encloses:
            tags = (map(start_tag, pair) for pair in differing_tags_within(before.rest, after.rest))
            return all(a and b and self._alike_within(a, b) for a, b in tags)
        return False

    def alike_heads(self, old: list[bytes], new: list[bytes]) -> bool:
        """Scripts, styles and links come and go in a head, and in any order. Offers may move."""
        kept = set(filter(_SILENT_IN_HEAD.match, set(old).intersection(new)))
        before, after = ([t for t in one if t not in kept and _may_count(t)] for one in (old, new))
        pairs = zip(before, after, strict=False)
        return len(before) == len(after) and all(a == b or self.alike(a, b) for a, b in pairs)

    def _alike_within(self, old: StartTag, new: StartTag) -> bool:
        return old.rest == new.rest and old.name != b"script" and self._alike_tags(old, new)

    def _is_idle(self, script: StartTag) -> bool:
        if _may_state_offers(script):
            return False
        if not self.parts or len(script.rest) > 5 * LONGEST_PLACING_SCRIPT:
            return True
        return self.parts.isdisjoint(QUOTED_NAME.findall(script.rest.decode()))

    def _alike_tags(self, old: StartTag, new: StartTag) -> bool:
        if (old.name, old.closes_itself) != (new.name, new.closes_itself):
            return False
        if old.attributes == new.attributes:
            return True
        before, after = old.values(), new.values()
        if (
            old.name in _COUNTED_IF_ALIKE
            or bool(before) != bool(after)
            or _is_crowded(old)
            or _is_crowded(new)
        ):
            return False
        changed = {name for name, _ in before.items() ^ after.items()}
        if not changed.isdisjoint(_FIXED_IN_INPUT if old.name == b"input" else _FIXED):
            return False
        if not all(
            self._is_unused(each.get(n)) for n in changed & _NOTED for each in (before, after)
        ):
            return False
        if b"style" in changed and _display(before) != _display(after):
            return False
        return changed.isdisjoint((b"class", b"id")) or _hints(before) == _hints(after)

    def _is_unused(self, written: bytes | None) -> bool:
        if not written:
            return False
        value = written.decode()
        end = KEY.match(value).end()  # type: ignore[union-attr]
        return not _ESCAPE.match(value, end) and key_of(value) not in self.values


def leave_the_same_traces(old: bytes, new: bytes) -> bool:
    """As to what a reading finds by searching the source, wherever it stands: even in a script."""
    return (
        all((word in old) == (word in new) for word in _SEARCHED_FOR)
        and may_hold_the_same(old, new)
        and hints_in_source(old) == hints_in_source(new)
    )


def _may_count(token: bytes) -> bool:
    """Whether a token of a head is one of the few that a reading or the parser goes by."""
    if not _SILENT_IN_HEAD.match(token):
        return True
    if (tag := start_tag(token)) is None:
        return False
    return _is_crowded(tag) or (tag.name == b"script" and _may_state_offers(tag))


def _may_state_offers(script: StartTag) -> bool:
    return b"ld+json" in (kind := _type_of(script).lower()) or b"&" in kind


def _type_of(script: StartTag) -> bytes:
    return script.values().get(b"type") or b""


def _is_crowded(tag: StartTag) -> bool:
    return has_too_many_attributes(f"{tag.attributes.decode()} /")


def _display(values: dict[bytes, bytes | None]) -> object:
    if (style := _parsed(values.get(b"style"))) is None:
        return values.get(b"style")
    return bool(UNDISPLAYED.search(style)), bool(PREFORMATTED_STYLE.search(style))


def _hints(values: dict[bytes, bytes | None]) -> object:
    written = values.get(b"class"), values.get(b"id")
    classes, id_ = map(_parsed, written)
    return written if classes is None or id_ is None else hints_in_names(classes, id_)


def _parsed(written: bytes | None) -> str | None:
    """None where only the parser can tell."""
    value = (written or b"").decode()
    return None if _ODDLY_WRITTEN.search(value) else html.unescape(value)
