"""An alert's title and text, cut to the room that a service gives."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import quote

from scheduler.results.values import counted

# Services disagree on how markup is escaped, and several that claim plain text render Markdown.
# So each character that any of them acts on gives way to its full-width twin, on which none does.
_MARKUP = re.compile(
    r"[*`~\\]|(?<![^\W_])_|_(?![^\W_])|<(?![ =\d])|(?<=\])\(|(?<=\|)\||(?<=\$)\$|&(?=#?\w+;)"
)
_FULL_WIDTH = 0xFEE0
_MARKUP_IN_URL = re.compile(r"[@*`<>|\\]|\](?=\()")
# Control characters, and those that turn the direction of the text around.
_UNSEEN = re.compile("[\x00-\x20\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")
# To Markdown, "+" and "-" are the same bullet, and what follows bare spaces may be a heading.
_INERT_SIGNS = {"+": "＋", "-": "−", " ": "│"}
_LONGEST_TITLE = 100
_KINDS = {"added": "New", "changed": "Changed", "gone": "Gone", "moved": "Moved"}


class AlertEntry(NamedTuple):
    """One change, as an alert tells it."""

    kind: str
    url: str
    title: str
    lines: Sequence[str]  # of the edit, each led by one of "+- "
    note: str = ""


class Notice(NamedTuple):
    """What one alert has to say: its first changes, and how many there are in all."""

    entries: Sequence[AlertEntry]
    total: int


class Wording(NamedTuple):
    """Words notices for one service. With `inert`, no text can be read as markup or a mention."""

    room: int  # for title and text together
    inert: bool
    size: Callable[[str], int] = len

    def compose(self, notice: Notice) -> tuple[str, str]:
        """The title and the text. Edits come first, then bare links, then a count of the rest."""
        entries, total = notice
        title = counted(total, "change")
        if total == 1 and entries:
            title = self._cut(self._heading(entries[0]), self.room // 4)
        room = self.room - self.size(f"{title}\n\n")
        blocks = [self._block(entry, headed=total > 1) for entry in entries]
        if total == len(blocks) and self.size(whole := "\n\n".join(blocks)) <= room:
            return title, whole
        if total == 1 and blocks:
            return title, self._cut(blocks[0], room)

        room -= self.size(_rest(total))
        parts: list[str] = []
        for block in blocks:  # the links of all that follow matter more than a few more edits
            if self.size("\n\n".join([*parts, block])) > room * 2 // 3:
                break
            parts.append(block)
        text, told = "\n\n".join(parts) + "\n\n", len(parts)
        for entry in entries[told:]:
            line = f"{_KINDS[entry.kind]}: {self._link(entry.url)}\n"
            if self.size(text + line) > room:
                break
            text, told = text + line, told + 1
        return title, (text + (_rest(total - told) if told < total else "")).strip()

    def _heading(self, entry: AlertEntry) -> str:
        name = entry.title or entry.url.partition("//")[2]
        if len(name) > _LONGEST_TITLE:
            name = name[: _LONGEST_TITLE - 1] + "…"
        return f"{_KINDS[entry.kind]}: {self._plain(name)}"

    def _block(self, entry: AlertEntry, *, headed: bool) -> str:
        lines = [*([self._heading(entry)] if headed else []), self._link(entry.url)]
        for line in entry.lines:
            lines.append(
                f"{_INERT_SIGNS[line[0]] if self.inert else line[0]} {self._plain(line[1:])}"
            )
        return "\n".join([*lines, self._plain(entry.note)]).strip()

    def _plain(self, text: str) -> str:
        text = _UNSEEN.sub(" ", text).strip()
        if not self.inert:
            return text
        text = _MARKUP.sub(lambda found: chr(ord(found[0]) + _FULL_WIDTH), text)
        return text.replace("@", "@\u200b")  # some services take the full-width one for a mention

    def _link(self, url: str) -> str:
        return _MARKUP_IN_URL.sub(lambda found: quote(found[0]), url) if self.inert else url

    def _cut(self, text: str, room: int) -> str:
        if self.size(text) <= room:
            return text
        text = text[:room]
        while text and self.size(text + "…") > room:
            text = text[:-1]
        return text + "…"


def _rest(count: int) -> str:
    return f"\n{count:,} more; `recrawl changes` lists them all."
