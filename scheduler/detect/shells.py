"""Pages that arrive empty, for a script to fill. Without a browser, their edits never show."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `status` reads the details below, and should not wait for the HTML parser
    from scheduler.content.reading import Reading

# These are stored as a copy's detail.
EMPTY_SHELL = "looks like an empty shell that a script fills"
STILL_EMPTY = "is empty even when rendered; robots.txt or browser_skip may hold back its data"

_LONGEST_TEXT = 400
_PLACEHOLDER = re.compile(r"\bloading\b|javascript|\bjs\b|please wait|^\W*$", re.IGNORECASE)
_SCRIPT = re.compile(rb"<script\b", re.IGNORECASE)
_EMPTY_FRAME = re.compile(
    rb"""<(?:main\b|app-root\b|div id=["']?(?:root|app|__next|__nuxt)(?![\w-]))[^<>]{0,200}>"""
    rb"\s*</"
)
_TITLE = re.compile(rb"<title>\s*[^<\s]", re.IGNORECASE)


def is_empty_shell(reading: "Reading") -> bool:
    """It has a script, and an empty place for content or no text but a title and "Loading"."""
    body, text = reading.body, reading.text
    if text is None or len(text) > _LONGEST_TEXT or not _SCRIPT.search(body):
        return False
    lines = sum(not _PLACEHOLDER.search(line) for line in text.split("\n"))
    return not lines or bool((lines == 1 and _TITLE.search(body)) or _EMPTY_FRAME.search(body))
