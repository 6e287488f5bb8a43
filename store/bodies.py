"""Stored bodies: raw bytes, compressed with zstd, kept once for each content hash."""

import sys

from sqlalchemy import bindparam, select

from store.database import Database
from store.errors import StoreError
from store.rows import Version
from store.schema import bodies, versions

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_VERSION = (
    select(bodies.c.data, versions)
    .join_from(versions, bodies)
    .where(*(key == bindparam(key.name) for key in versions.primary_key))
)


class Compressor:
    """Compresses bodies on one thread, reusing its context, which makes small ones cheaper."""

    def __init__(self) -> None:
        option = zstd.CompressionParameter
        # Without a checksum, most damage to a frame would give other bytes and no error.
        options: dict[int, int] = {option.compression_level: 1, option.checksum_flag: 1}
        self._context = zstd.ZstdCompressor(options=options)

    def compress(self, body: bytes) -> bytes:
        return self._context.compress(body, zstd.ZstdCompressor.FLUSH_FRAME)


def decompress(data: bytes) -> bytes:
    """The raw bytes of a `bodies.data`."""
    try:
        return zstd.decompress(data)
    except zstd.ZstdError as error:
        raise StoreError(f"a stored body is damaged ({error}); restore a backup") from None


def read_version(db: Database, arm: int, page_id: int, number: int) -> Version | None:
    """None where there is no such version, or retention has dropped it."""
    key = {"arm": arm, "page_id": page_id, "number": number}
    with db.read() as connection:
        row = connection.execute(_VERSION, key).first()
    if row is None:
        return None
    return Version(row.body_hash, decompress(row.data), row.content_type, row.headers, row.url)
