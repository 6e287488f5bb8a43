"""Reading the answers that browsers accept and aiohttp's parser refuses, by mending their heads."""

import re
from typing import Any

from aiohttp.client_proto import ResponseHandler

_LONGEST_HEAD = 2**18  # Chromium's limit; a longer one goes to the parser as it is
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_STATUS = re.compile(rb"(?is).{0,4}?HTTP/(\d(?:\.\d)?)[ \t]+(\d{3})(?!\d)")
_NAME = rb"[\w!#$%&'*+.^`|~-]++"
_WELL_FORMED = re.compile(
    rb"HTTP/1\.[01] \d{3} [ -~]*+\r\n(?:%s:[^\x00-\x08\x0a-\x1f\x7f]*+\r\n)*+\r\n" % _NAME
)
_FIELD = re.compile(rb"(%s)[ \t]*:(.*)" % _NAME)
_FOLD = re.compile(rb"\r?\n[ \t]+")
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_FRAMING = re.compile(rb"\n(content-length|transfer-encoding):[ \t]*([^\r]*)")


class LenientHandler(ResponseHandler):
    """A connection that mends the head of each answer, and drops what follows the answer's end."""

    _head: bytearray | None = None  # while one is awaited
    _body_left: int | None = None  # where the head says

    def set_response_params(self, **options: Any) -> None:
        self._head, self._body_left = bytearray(), None
        super().set_response_params(**options)

    def data_received(self, data: bytes) -> None:
        head = b""
        while data and (held := self._head) is not None:
            searched = max(len(held) - 2, 0)
            held += data if held else data.lstrip(b"\r\n")
            end = _END_OF_HEAD.search(held, searched)
            if end is None and len(held) <= _LONGEST_HEAD and _may_be_http(held):
                data = b""
                if not head:
                    return
            elif end is None:
                self._head, data = None, bytes(held)
            else:
                mended, self._body_left = mend_head(bytes(held[: end.end()]))
                interim = mended[9:10] == b"1"  # such as 103 Early Hints
                self._head = bytearray() if interim else None
                head, data = head + mended, bytes(held[end.end() :])
        left = self._body_left
        excess = left is not None and len(data) > left
        if left is not None:
            data = data[:left]
            self._body_left = left - len(data)
        super().data_received(head + data)
        if excess and self.transport:
            self.force_close()
            self.transport.close()


def mend_head(head: bytes) -> tuple[bytes, int | None]:
    """The head as RFC 9112 has it, and the length of the body if the head gives that."""
    if not _WELL_FORMED.fullmatch(head):
        status = _STATUS.match(head)
        if status is None:
            return head, None
        lines = [b"HTTP/%s %s " % (b"1.1" if status[1] > b"1.0" else b"1.0", status[2])]
        for line in _FOLD.sub(b" ", head).splitlines()[1:]:
            if field := _FIELD.match(line):
                lines.append(b"%s:%s" % (field[1], _CONTROL.sub(b" ", field[2])))
        head = b"\r\n".join([*lines, b"", b""])
    bodiless = head[9:12] in (b"204", b"304")
    framing = _FRAMING.findall(head.lower())
    if len(framing) == 1:
        name, value = framing[0]
        if name == b"content-length" and _is_length(value):
            return head, 0 if bodiless else int(value)
        if (name, value) == (b"transfer-encoding", b"chunked"):
            return head, 0 if bodiless else None
    head, length = _with_one_framing(head, framing) if framing else (head, None)
    return head, 0 if bodiless else length


def _with_one_framing(head: bytes, framing: list[tuple[bytes, bytes]]) -> tuple[bytes, int | None]:
    """Chunks outrank a length, and equal lengths are one (RFC 9112, 6.3)."""
    values = {(name, part.strip()) for name, value in framing for part in value.split(b",")}
    lengths = {int(v) for name, v in values if name == b"content-length" and _is_length(v)}
    length = None
    if (b"transfer-encoding", b"chunked") in values:
        line = b"Transfer-Encoding: chunked"
    elif len(lengths) == 1:
        line = b"Content-Length: %d" % (length := lengths.pop())
    elif lengths:
        return head, None  # nobody can say where the body ends, and browsers refuse it too
    else:
        line = b"Connection: close"
    kept = [old for old in head[:-4].split(b"\r\n") if not _FRAMING.match(b"\n" + old.lower())]
    return b"\r\n".join([*kept, line, b"", b""]), length


def _is_length(value: bytes) -> bool:
    return value.isdigit() and len(value) < 19


def _may_be_http(start: bytearray) -> bool:
    return len(start) < 9 or b"HTTP/" in start[:9].upper()
