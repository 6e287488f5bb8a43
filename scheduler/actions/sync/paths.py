"""The file of a page. It follows from the URL alone, so it never moves and never collides.

A URL that a path can spell exactly gets that path. Any other gets the nearest readable one, and
`~` and a hash of the URL, which no exact path has. Paths are in lower case, and only a file's name
ends in one of the suffixes, so no folder is in the way of a file.
"""

import re
import unicodedata
from hashlib import blake2b
from urllib.parse import unquote

RAW_SUFFIXES = {
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "text/markdown": ".md",
    "text/plain": ".txt",
    "text/csv": ".csv",
    "text/css": ".css",
    "text/javascript": ".js",
    "text/xml": ".xml",
    "application/xml": ".xml",
    "application/rss+xml": ".xml",
    "application/atom+xml": ".xml",
    "application/json": ".json",
    "application/pdf": ".pdf",
    "application/zip": ".zip",
    "image/png": ".png",
    "image/jpeg": ".jpg",
    "image/gif": ".gif",
    "image/webp": ".webp",
    "image/svg+xml": ".svg",
    "": ".bin",  # and all other types
}
_LONGEST_NAME, _LONGEST_FOLDERS = 100, 300  # bytes
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)")  # Windows reserves these


def page_path(url: str, suffix: str, *, raw: bool = False) -> str:
    """For a normal URL. A `raw` file is named as its URL is, where that ends in `suffix`."""
    scheme, _, host, rest = url.split("/", 3)
    path, mark, query = rest.partition("?")
    *folders, name = path.split("/")
    host = host.replace(":", "+") + ("+http" if scheme == "http:" else "")
    stem = (name.removesuffix(suffix) if raw else name) if name else "index"
    wanted = [host, *folders, stem + mark + query]

    parts = [_spelt(part) for part in wanted]
    for place in range(1, len(parts) - 1):
        if parts[place].endswith(tuple(RAW_SUFFIXES.values())):
            parts[place] += "_"
    size = 0
    parts[:-1] = [p for p in parts[:-1] if (size := size + len(p.encode()) + 1) <= _LONGEST_FOLDERS]
    ambiguous = name and (stem == "index" or (raw and stem == name))
    if parts != wanted or ambiguous:
        parts[-1] += "~" + blake2b(url.encode(), digest_size=8).hexdigest()
    return "/".join(parts) + suffix


def _spelt(part: str) -> str:
    """A name that every common file system takes, and that hides nothing from a shell or git."""
    text = unicodedata.normalize("NFKC", unquote(part)).lower()
    text = "".join(c if unicodedata.category(c)[0] in "LMN" or c in "-.+" else "_" for c in text)
    text = text.encode()[:_LONGEST_NAME].decode(errors="ignore")
    text = re.sub(r"^\.|\.$", "_", text) or "_"
    return f"_{text}" if _DEVICE.match(text) else text
