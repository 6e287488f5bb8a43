"""Stored bodies: raw bytes, compressed with zstd, kept once for each content hash."""

import sys

from sqlalchemy import bindparam, select

from store.database import Database
from store.errors import StoreError
from store.key_query import KeyQuery
from store.rows import Version
from store.schema import bodies, versions

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_VERSION = KeyQuery(
    select(versions.c.body_hash, bodies.c.data, *versions.c["content_type", "headers", "url"])
    .join_from(versions, bodies)
    .where(*(key == bindparam(key.name) for key in versions.primary_key))
)


class Compressor:
    """Compresses bodies on one thread, reusing its context, which makes small ones cheaper."""

    def __init__(self, level: int = 1) -> None:
        option = zstd.CompressionParameter
        # Without a checksum, most damage to a frame would give other bytes and no error.
        options: dict[int, int] = {option.compression_level: level, option.checksum_flag: 1}
        self._context = zstd.ZstdCompressor(options=options)

    def compress(self, body: bytes) -> bytes:
        return self._context.compress(body, zstd.ZstdCompressor.FLUSH_FRAME)


def decompress(data: bytes) -> bytes:
    """The raw bytes of a `bodies.data`."""
    reader = zstd.ZstdDecompressor()
    try:
        body = reader.decompress(data)
        if not reader.eof:
            raise zstd.ZstdError("it is cut off")
    except zstd.ZstdError as error:
        raise StoreError(f"a stored body is damaged ({error}); restore a backup") from None
    return body


def read_version(
    db: Database, arm: int, page_id: int, number: int, *, inline: bool = False
) -> Version | None:
    """None where there is no such version, or retention has dropped it."""
    row = _VERSION.first(db, {"arm": arm, "page_id": page_id, "number": number}, inline=inline)
    return None if row is None else Version(row[0], decompress(row[1]), *row[2:])
