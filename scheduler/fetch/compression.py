"""Undoing Content-Encoding, under a cap, and noticing a stream that stops short."""

import sys
import zlib
from collections.abc import Callable
from typing import Protocol

import brotli  # type: ignore[import-untyped]

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPTED = "gzip, deflate, br, zstd"
_MAX_LAYERS = 3
_MAX_MEMBERS = 1000  # each costs a copy of the bytes that are left


class UndecodableError(Exception):
    """A body is not what its Content-Encoding says."""


class _Decompressor(Protocol):
    """What the decompressors of zlib and zstd have in common."""

    @property
    def eof(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def decompress(data: bytes, content_encoding: str, limit: int, *, whole: bool = True) -> bytes:
    """The body, or more than `limit` bytes of it. Without `whole`, `data` is only its start."""
    # As in browsers, a name such as "none" or "UTF-8" means no encoding.
    names = [name.strip() for name in content_encoding.lower().split(",")]
    layers = [name for name in names if name in _DECODERS]
    if len(layers) > _MAX_LAYERS:
        raise UndecodableError("too many layers of compression")
    for name in reversed(layers):
        try:
            data, finished = _DECODERS[name](data, limit)
        except (zlib.error, brotli.error, zstd.ZstdError):
            raise UndecodableError(f"the body is not valid {name}") from None
        if len(data) > limit:
            whole = False
        elif whole and not finished:
            raise UndecodableError(f"the {name} body is cut off")
    return data


def _members(
    data: bytes, limit: int, start: Callable[[], _Decompressor], magic: bytes
) -> tuple[bytes, bool]:
    """Streams may follow one another; anything else after the first is padding."""
    parts, room = [], limit + 1
    for _ in range(_MAX_MEMBERS):
        decompressor = start()
        parts.append(decompressor.decompress(data, room))
        room -= len(parts[-1])
        if room <= 0 or not decompressor.eof:
            break
        data = decompressor.unused_data
        if not data.startswith(magic):
            return b"".join(parts), True
    return b"".join(parts), False


def _gzip(data: bytes, limit: int) -> tuple[bytes, bool]:
    return _members(data, limit, lambda: zlib.decompressobj(32 + zlib.MAX_WBITS), b"\x1f\x8b")


def _deflate(data: bytes, limit: int) -> tuple[bytes, bool]:
    # RFC 9110 asks for a zlib wrapper, which many servers leave out.
    wrapped = data[:1] != b"" and data[0] & 0x0F == 8
    decompressor = zlib.decompressobj(zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS)
    return decompressor.decompress(data, limit + 1), decompressor.eof


def _brotli(data: bytes, limit: int) -> tuple[bytes, bool]:
    decompressor = brotli.Decompressor()
    return decompressor.process(data, output_buffer_limit=limit + 1), decompressor.is_finished()


def _zstd(data: bytes, limit: int) -> tuple[bytes, bool]:
    return _members(data, limit, zstd.ZstdDecompressor, b"\x28\xb5\x2f\xfd")


_DECODERS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
