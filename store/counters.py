"""Numbers that appear in the order of their commits."""

from typing import Literal

from sqlalchemy import Connection, select

from store.schema import counters

Counter = Literal["event", "revision"]


def advance(connection: Connection, name: Counter, by: int = 1) -> int:
    """The new value. Others who advance it wait until this transaction ends."""
    statement = counters.update().where(counters.c.name == name).values(value=counters.c.value + by)
    return int(connection.execute(statement.returning(counters.c.value)).scalar_one())


def current(connection: Connection, name: Counter, *, lock: bool = False) -> int:
    query = select(counters.c.value).where(counters.c.name == name)
    return int(connection.execute(query.with_for_update() if lock else query).scalar_one())
