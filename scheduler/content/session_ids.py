"""The parts of a URL that are new for each visitor, and so do not tell one page from another."""

import re
from collections.abc import Collection

# What web frameworks write into the links of a visitor who has no cookie.
_IN_PATH = re.compile(r"(?i);(?:j|php)?sess(?:ion)?_?id=[^/?;]*|/\((?:[A-Z]\([\w-]{16,}\))+\)(?=/)")
_IN_QUERY = re.compile(
    r"(?i)(?:jsessionid|phpsessid|aspsessionid\w*|oscsid|zenid|cfid|cftoken)=.*", re.ASCII
).fullmatch
# A number, or six or more characters with a digit or a capital inside: no ordinary word.
_TOKEN = re.compile(r"\d+$|(?=.{6}).+?[\dA-Z]").match
_PARTS = re.compile(r"([/?&;=])")


def without_session(url: str, names: Collection[str] = ()) -> str:
    """A normal URL less the well-known session ids, and the parameters with these names."""
    if not names and "=" not in url and "(" not in url:
        return url
    path, _, query = url.partition("?")
    bare = _IN_PATH.sub("", path)
    for name in names:
        bare = re.sub(rf";{re.escape(name)}=[^/;]*", "", bare)
    pairs = query.split("&") if query else []
    kept = [pair for pair in pairs if not _IN_QUERY(pair) and pair.partition("=")[0] not in names]
    if bare == path and kept == pairs:
        return url
    return bare + "?" * bool(kept) + "&".join(kept)


def differ_by_tokens(one: str, other: str) -> bool:
    """Whether two URLs are alike but for parts that look like generated ids."""
    ours, theirs = _PARTS.split(one), _PARTS.split(other)
    if one == other or len(ours) != len(theirs) or ours[:5] != theirs[:5]:  # the scheme and host
        return False
    return all(a == b or (_TOKEN(a) and _TOKEN(b)) for a, b in zip(ours, theirs, strict=True))
