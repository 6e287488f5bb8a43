import sqlite3
from contextlib import closing

from scheduler.live.poll import Poll
from store.database import open_database
from store.facts import get_fact, set_fact


async def test_a_poll_sees_each_commit_at_once_whoever_made_it(db, target):
    poll = Poll(db, lambda db: get_fact(db, "colour"))
    assert await poll.answer() is None
    with open_database(target, create=False) as other:
        for writer, colour in ((db, "red"), (other, "green"), (db, "blue")):
            set_fact(writer, "colour", colour)
            assert await poll.answer() == colour


async def test_a_file_that_nobody_writes_to_is_not_queried_again(tmp_path):
    asked = []
    with open_database(str(tmp_path / "idle.db"), create=True) as db:
        poll = Poll(db, asked.append)
        for _ in range(3):
            await poll.answer()
        with closing(sqlite3.connect(db.path, timeout=0)) as other:
            [[held_up, *_]] = other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert (len(asked), held_up) == (1, 0)
