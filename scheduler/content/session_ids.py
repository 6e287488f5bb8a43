"""The parts of a URL that are new for each visitor, and so do not tell one page from another."""

import re
from collections.abc import Collection, Iterator

# What web frameworks write into the links of a visitor who has no cookie.
_IN_PATH = re.compile(r"(?i);(?:j|php)?sess(?:ion)?_?id=[^/?;]*|/\((?:[A-Z]\([\w-]{16,}\))+\)(?=/)")
_IN_QUERY = re.compile(
    r"(?i)(?:jsessionid|phpsessid|aspsessionid\w*|oscsid|zenid|cfid|cftoken)=.*", re.ASCII
).fullmatch
# A number, or six or more characters with a digit or a capital inside: no ordinary word.
_TOKEN = re.compile(r"\d+$|(?=.{6}).+?[\dA-Z]").match
_SHORTEST_ID = 6
_PATH_PARAMETER = re.compile(r";([^/;=]+)=([^/;]*)")
_QUERY_PARAMETER = re.compile(r"(?:^|&)([^&=]+)=([^&]*)")
_PARTS = re.compile(r"([/?&;=])")


def without_session(url: str, names: Collection[str] = ()) -> str:
    """A normal URL less the well-known session ids, and the parts that `id_like_parts` so names."""
    if not names and "=" not in url and "(" not in url:
        return url
    path, _, query = url.partition("?")
    bare = _IN_PATH.sub("", path)
    if names:
        bare = _PATH_PARAMETER.sub(lambda found: "" if found[1] in names else found[0], bare)
        segments = enumerate(bare.split("/"))
        bare = "/".join(text for i, text in segments if _segment_name(i, text) not in names)
        bare += "/" * (bare.count("/") == 2)
    pairs = query.split("&") if query else []
    kept = [pair for pair in pairs if not _IN_QUERY(pair) and pair.partition("=")[0] not in names]
    if bare == path and kept == pairs:
        return url
    return bare + "?" * bool(kept) + "&".join(kept)


def id_like_parts(url: str) -> Iterator[tuple[str, str]]:
    """The name and value of each parameter or path segment that may be a generated id."""
    path, _, query = url.partition("?")
    for name, value in [*_PATH_PARAMETER.findall(path), *_QUERY_PARAMETER.findall(query)]:
        if len(value) >= _SHORTEST_ID and _TOKEN(value):
            yield name, value
    for index, text in enumerate(path.split("/")):
        if name := _segment_name(index, text):
            yield name, text


def _segment_name(index: int, text: str) -> str | None:
    """A segment has no name, so it goes by its place and length."""
    is_id = index > 2 and len(text) >= 2 * _SHORTEST_ID and text.isalnum() and _TOKEN(text)
    return f"/{index - 2}:{len(text)}" if is_id else None


def differ_by_tokens(one: str, other: str) -> bool:
    """Whether two URLs are alike but for parts that look like generated ids."""
    ours, theirs = _PARTS.split(one), _PARTS.split(other)
    if one == other or len(ours) != len(theirs) or ours[:5] != theirs[:5]:  # the scheme and host
        return False
    return all(a == b or (_TOKEN(a) and _TOKEN(b)) for a, b in zip(ours, theirs, strict=True))
