"""Snapshots of what a run has learnt: a cache, which the stored visits can always rebuild.

A snapshot is a series of pieces, each written in a short transaction of its own. It counts only
once its digest is stored. Each run keeps its latest, and drops those of runs that have ended.
"""

import time
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, Executable, select
from xxhash import xxh3_128

from store.bodies import Compressor, decompress
from store.database import Database
from store.errors import StoreError
from store.running import DATABASE_TIME
from store.schema import facts, learning, learning_pieces, workers

_HISTORY = "history"  # a fact that changes whenever stored visits are rewritten
_PIECES_DROPPED_AT_ONCE = 8
_PAUSE = 0.004  # between transactions, so that the crawl gets SQLite's write lock
_HOST_ID = np.dtype("<i8")


class SnapshotLabel(NamedTuple):
    """What is known of a snapshot without reading it."""

    version: str
    time: float
    pages: int
    host_ids: Collection[int]


def history_version(db: Database) -> str:
    """Read this before any visit, and make it a part of each snapshot's version."""
    with db.read() as connection:
        return str(connection.scalar(select(facts.c.value).where(facts.c.name == _HISTORY)))


def discard_learning(connection: Connection) -> None:
    """Have the next run relearn all. For a transaction that changes the visits of the past."""
    connection.execute(facts.delete().where(facts.c.name == _HISTORY))
    connection.execute(facts.insert().values(name=_HISTORY, value=uuid.uuid4().hex))


def write_snapshot(db: Database, label: SnapshotLabel, pieces: Iterable[bytes]) -> None:
    """If `pieces` raises, the last snapshot stands."""
    name, compressor, digest = uuid.uuid4().hex, Compressor(), xxh3_128()
    _drop(db, learning.c.digest.is_(None))
    hosts = np.array(label.host_ids, _HOST_ID).tobytes()
    row = {"version": label.version, "time": label.time, "pages": label.pages, "hosts": hosts}
    _execute(db, learning.insert().values(id=name, session=db.session, **row))
    for number, piece in enumerate(pieces):
        digest.update(data := compressor.compress(piece))
        _execute(db, learning_pieces.insert().values(learning_id=name, number=number, data=data))
        time.sleep(_PAUSE * bool(number))
    _execute(db, learning.update().where(learning.c.id == name).values(digest=digest.digest()))
    _drop(db, learning.c.id != name)


def _execute(db: Database, statement: Executable) -> None:
    db.write_retrying(lambda connection: connection.execute(statement))


def _drop(db: Database, which: ColumnElement[bool]) -> None:
    """Those of other workers that are still running are left alone."""
    query = select(learning.c.id).where(which)
    if not db.is_sqlite:
        others = (workers.c.expires_at > DATABASE_TIME, workers.c.session != db.session)
        query = query.where(learning.c.session.not_in(select(workers.c.session).where(*others)))
    with db.read() as connection:
        names = connection.scalars(query).all()
    for name in names:
        its = learning_pieces.c.learning_id == name
        with db.read() as connection:
            numbers = sorted(connection.scalars(select(learning_pieces.c.number).where(its)))
        if steps := numbers[_PIECES_DROPPED_AT_ONCE::_PIECES_DROPPED_AT_ONCE]:
            _execute(db, learning.update().where(learning.c.id == name).values(digest=None))
        for end in steps:
            _execute(db, learning_pieces.delete().where(its, learning_pieces.c.number < end))
            time.sleep(_PAUSE)
        _execute(db, learning.delete().where(learning.c.id == name))


@contextmanager
def best_snapshot(
    db: Database, wanted: SnapshotLabel, *, any_hosts: bool
) -> Iterator[Iterator[bytes] | None]:
    """The pieces of the snapshot that has most of the hosts, and of several such the latest.

    It is of the wanted version, and has no later time and no more pages. If it is damaged, reading
    raises StoreError, at the latest in place of its end.
    """
    query = select(learning).where(
        learning.c.digest.is_not(None),
        learning.c.version == wanted.version,
        learning.c.time <= wanted.time,
        learning.c.pages <= wanted.pages,
    )

    def shared(packed: bytes) -> int:
        held = np.frombuffer(packed, _HOST_ID, len(packed) // _HOST_ID.itemsize)
        return len(held) if any_hosts else int(np.isin(held, list(wanted.host_ids)).sum())

    with db.read() as connection:
        rows = [(shared(r.hosts), r.time, r.id, r.digest) for r in connection.execute(query)]
        hosts, _, name, digest = max(rows, default=(0, 0.0, "", b""))
        yield _pieces(connection, name, digest) if hosts else None


def _pieces(connection: Connection, name: str, expected: bytes) -> Iterator[bytes]:
    query = select(learning_pieces.c.data).where(learning_pieces.c.learning_id == name)
    number, digest = 0, xxh3_128()
    while data := connection.scalar(query.where(learning_pieces.c.number == number)):
        digest.update(data)
        yield decompress(data)
        number += 1
    if digest.digest() != expected:
        raise StoreError("its digest is wrong")
