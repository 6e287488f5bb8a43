"""Hand PDFs to child processes, which start with the first PDF and end with this program."""

import atexit
import json
import re
import subprocess
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from queue import LifoQueue
from typing import NamedTuple

from scheduler.errors import UnreadableError

TIME_LIMIT = 30.0
_CHILDREN = 2  # so that one slow document does not hold up all others
_PROGRAM = (sys.executable, "-P", str(Path(__file__).with_name("child.py")))
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe]")
# PDFium joins a line that ends in a hyphen to the next, and leaves U+FFFE for the hyphen.
_BROKEN_WORD = re.compile(r"\b(\w++)\ufffe(?=(\w+))")
_COMPOUND = re.compile(r"\b(\w++)-(?=(\w+))")


class Pdf(NamedTuple):
    """The title and the text of a PDF. A scan, or one that needs a password, has no text."""

    title: str
    text: str  # with an empty line between pages


def read_pdf(body: bytes) -> Pdf:
    """It blocks, and any thread may call it."""
    outcome = _outcome(body)
    if isinstance(outcome, str):
        raise UnreadableError(f'the PDF {outcome}; compare = "bytes" keeps it without reading it')
    return outcome


class _PdfProcess:
    """One child process that reads PDFs, started when needed and again after it has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, body: bytes) -> bytes:
        """The child's answer, which lacks its line end if the child has died."""
        if self._process is None or self._process.poll() is not None:
            self.end()
            self._process = subprocess.Popen(
                _PROGRAM,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C must not make a good PDF look broken
            )
        process, answer = self._process, b""
        assert process.stdin and process.stdout
        try:
            with suppress(BrokenPipeError):
                process.stdin.writelines([f"{len(body)} {TIME_LIMIT}\n".encode(), body])
                process.stdin.flush()
            answer = process.stdout.readline()
        finally:
            if not answer.endswith(b"\n"):
                self.end()
        return answer

    def end(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(BrokenPipeError), process:
                process.kill()


_idle: LifoQueue[_PdfProcess] = LifoQueue()
for _ in range(_CHILDREN):
    _idle.put(_child := _PdfProcess())
    atexit.register(_child.end)


@lru_cache(maxsize=2)  # a reply and its stored copy are often the same bytes
def _outcome(body: bytes) -> Pdf | str:
    child = _idle.get()
    try:
        line = child.ask(body)
    finally:
        _idle.put(child)
    if not line.endswith(b"\n"):
        return f"crashed its reader, or took more than {TIME_LIMIT:g} s"
    answer = json.loads(line)
    if "problem" in answer:
        return str(answer["problem"])
    pages = (_CONTROLS.sub("", page).strip() for page in _with_own_hyphens(answer["pages"]))
    return Pdf(" ".join(answer["title"].split()), "\n\n".join(filter(None, pages)))


def _with_own_hyphens(pages: list[str]) -> list[str]:
    """Put back the hyphens at line ends that belong to the word, and not to the typesetting."""
    if not any("\ufffe" in page for page in pages):
        return pages
    compounds = {pair for page in pages for pair in _COMPOUND.findall(page.lower())}

    def mend(word: re.Match[str]) -> str:
        head, tail = word.groups()
        goes_on = tail[0].isupper() if head.isupper() else tail[0].islower()
        return head if goes_on and (head.lower(), tail.lower()) not in compounds else f"{head}-"

    return [_BROKEN_WORD.sub(mend, page) for page in pages]
