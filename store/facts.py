"""Small JSON values by name."""

from typing import Any

from sqlalchemy import select

from store.database import Database
from store.schema import facts


def get_fact(db: Database, name: str, default: Any = None) -> Any:
    with db.read() as connection:
        value = connection.scalar(select(facts.c.value).where(facts.c.name == name))
    return default if value is None else value


def set_fact(db: Database, name: str, value: object) -> None:
    """`value` must be plain JSON: PostgreSQL refuses NaN and infinity."""
    insert = db.upsert(facts).values(name=name, value=value)
    replace = insert.on_conflict_do_update(
        index_elements=[facts.c.name], set_={"value": insert.excluded.value}
    )
    db.write_retrying(lambda connection: connection.execute(replace))
