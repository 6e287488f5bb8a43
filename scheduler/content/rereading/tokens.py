"""Cut markup where an HTML parser would, and pair the tokens in which two sources differ.

The patterns follow the standard's tokenizer, but only for markup that can be cut without a tree.
From the first thing that they do not match, the rest of a source is one piece that may not differ.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

_STEPS_IN_A_CHUNK, _LONGEST_STRIDE = 12, 32

_SPACE = r"\t\n\f\r "
_NAME_END = rf"(?=[{_SPACE}/>])"
_NAME = rf"[^{_SPACE}/<>=]++"
_VALUE = rf"""(?:"[^"]*+"|'[^']*+'|[^{_SPACE}<>"'][^{_SPACE}<>]*+|(?=>))"""
_IS = rf"[{_SPACE}]*+=[{_SPACE}]*+"
_ATTRIBUTES = rf"(?>(?:[{_SPACE}/]*+{_NAME}(?:{_IS}{_VALUE}|(?!{_IS})))*)"
_TAG_NAME = rf"[a-z][^{_SPACE}/<>]*+"
_TAG = rf"</?{_TAG_NAME}{_ATTRIBUTES}[{_SPACE}/]*+>"
_TEXT = r"[^<]*+(?>(?:<(?![a-z/!?])[^<]*+)*)"
_COMMENT = (
    r"<!--(?>-?>|.*?--!?>)|<!\[CDATA\[[^<>]*\]\]>|<(?:!(?!--|\[CDATA\[)|\?|/(?![a-z]))[^>]*+>"
)
_RAW = "style|title|textarea|iframe|xmp|noembed|noframes"
# Within these, what a tag means depends on the tree.
_FOREIGN = "svg|math|select"
_PLAIN_TAG = rf"(?!</?(?:{_FOREIGN}|template){_NAME_END}|<(?:{_RAW}|script|plaintext){_NAME_END})"
_PLAIN_TAG += _TAG


def _element(names: str, content: str) -> str:
    return rf"<(?:{names}){_NAME_END}{_ATTRIBUTES}[{_SPACE}]*+>{content}</(?:{names})[{_SPACE}]*+>"


def _void(names: str) -> str:
    return rf"<(?:{names}){_NAME_END}{_ATTRIBUTES}[{_SPACE}]*+/>"


def _without(tags: str) -> str:
    return rf"[^<]*+(?>(?:<(?!{tags})[^<]*+)*)"


def _nested(names: str, markup: str) -> str:
    inner = _element(names, rf"(?>(?:{_TEXT}(?:{markup}))*){_TEXT}")
    return _element(names, rf"(?>(?:{_TEXT}(?:{markup}|{inner}))*){_TEXT}")


# After `<!--`, a `<script>` would keep the next `</script>` from ending the script.
_CODE = _without(f"/script{_NAME_END}|!--") + rf"(?:<!--{_without(f'/?script{_NAME_END}')})?"
_RAW_ELEMENTS = {name: _element(name, _without(f"/{name}{_NAME_END}")) for name in _RAW.split("|")}
_RAW_ELEMENTS["script"] = _element("script", _CODE)
_RAW_ELEMENT = "|".join(_RAW_ELEMENTS.values())
_IN_FOREIGN = "|".join(
    [
        _PLAIN_TAG,
        _COMMENT,
        _void("title|style"),
        *(_element(n, r"[^<]*+(?:<!\[CDATA\[[^<]*\]\]>[^<]*+)?") for n in ("title", "style")),
    ]
)
_IN_TEMPLATE = "|".join(
    [_PLAIN_TAG, _COMMENT, _RAW_ELEMENT, _nested(_FOREIGN, _IN_FOREIGN), _void("svg|math")]
)
_MARKUP = f"{_IN_TEMPLATE}|{_nested('template', _IN_TEMPLATE)}"
_STEP = f"({_TEXT})({_MARKUP})"
_CHUNK = rf"(?>(?:{_TEXT}(?:{_MARKUP})){{1,{_STEPS_IN_A_CHUNK}}})"
_INNER_STEP = f"({_TEXT})({_COMMENT}|{_RAW_ELEMENT}|{_TAG})"
_HEAD_TAG = rf"<(?:html|head|meta|link|base){_NAME_END}{_ATTRIBUTES}[{_SPACE}/]*+>"
_IN_HEAD = "|".join(
    [_HEAD_TAG, _COMMENT, *(_RAW_ELEMENTS[n] for n in ("script", "style", "title"))]
)
_HEAD_STEP = f"([{_SPACE}]*+({_IN_HEAD}))|.+"  # the second branch ends the search
_START_TAG = rf"<({_TAG_NAME})({_ATTRIBUTES})([{_SPACE}/]*+)>"
_ATTRIBUTE = rf"[{_SPACE}/]*+({_NAME})({_IS}({_VALUE}))?"
_ENCLOSING = frozenset(f"{_FOREIGN}|template".encode().split(b"|"))


class UnlikeError(Exception):
    """Two sources differ in a way that only a full reading can judge."""


class StartTag(NamedTuple):
    """A start tag, and what follows it in its token: a script's code and end tag, say."""

    name: bytes
    attributes: bytes
    closes_itself: bool
    rest: bytes

    @property
    def encloses(self) -> bool:
        return self.name in _ENCLOSING

    def values(self) -> dict[bytes, bytes | None]:
        """As they are written, less their quotes. Of two attributes of one name, the first."""
        return {
            name.lower(): (value[1:-1] if value[:1] in b"\"'" else value) if given else None
            for name, given, value in reversed(_compiled(_ATTRIBUTE).findall(self.attributes))
        }


def start_tag(token: bytes) -> StartTag | None:
    if (tag := _compiled(_START_TAG).match(token)) is None:
        return None
    return StartTag(tag[1].lower(), tag[2], tag[3].endswith(b"/"), token[tag.end() :])


def head_tokens(source: bytes) -> tuple[list[bytes], int]:
    """The tokens that a page begins with and that put nothing in its body, and where they end."""
    steps = [step for step in _compiled(_HEAD_STEP).findall(source) if step[0]]
    return [token for _, token in steps], sum([len(whole) for whole, _ in steps])


def chunk_sizes(source: bytes, at: int) -> list[int]:
    """Each chunk is a few tokens, and ends where the parser is ready for any."""
    sizes, match = [], _compiled(_CHUNK).match
    while chunk := match(source, at):
        sizes.append(chunk.end() - at)
        at = chunk.end()
    return sizes


def differing_tokens(
    old: bytes, old_at: int, sizes: Sequence[int], new: bytes, at: int, new_sizes: list[int]
) -> Iterator[tuple[bytes, bytes, bool]]:
    """Each pair of tokens that differ, and whether they are text. It fills in `new_sizes`."""
    steps, starts, number = _compiled(_STEP), list(accumulate(sizes, initial=old_at)), 0
    view = memoryview(old)
    while True:
        # Many chunks are compared at once, since most are the same.
        first, stride = number, _LONGEST_STRIDE
        while stride and number < len(sizes):
            end = min(number + stride, len(sizes))
            if new.startswith(stretch := view[starts[number] : starts[end]], at):
                number, at = end, at + len(stretch)
                stride = stride if stride == _LONGEST_STRIDE else stride // 2
            else:
                stride //= 2
        new_sizes += sizes[first:number]
        if number == len(sizes):
            break
        start = at
        for step in steps.finditer(old, starts[number], starts[number + 1]):
            if new.startswith(same := step[0], at):
                at += len(same)
                continue
            if (other := steps.match(new, at)) is None:
                raise UnlikeError
            if step[2] != other[2]:
                yield step[2], other[2], False
            if step[1] != other[1]:
                yield step[1], other[1], True
            at = other.end()
            if new.startswith(rest := old[step.end() : starts[number + 1]], at):
                at += len(rest)
                break
        new_sizes.append(at - start)
        number += 1
    if old[starts[-1] :] != new[at:]:
        raise UnlikeError


def differing_tags_within(old: bytes, new: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Of the rests of two tags that enclose."""
    before, after = (_compiled(_INNER_STEP).findall(each) for each in (old, new))
    if [text for text, _ in before] != [text for text, _ in after]:
        raise UnlikeError
    return ((a, b) for (_, a), (_, b) in zip(before, after, strict=True) if a != b)


@cache
def _compiled(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode(), re.I | re.S)
