"""Run by Alembic: with recrawl's own connection, or from the checkout on RECRAWL_DB."""

import os

from alembic import context
from sqlalchemy import Connection

from store.database import Database
from store.schema import metadata
from store.targets import display_name, parse_target


def migrate(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=metadata, render_as_batch=True)
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    migrate(given)
else:
    target = os.environ.get("RECRAWL_DB", "recrawl.db")
    url = parse_target(target)
    with Database(url, display_name(target, url)) as db, db.write() as connection:
        migrate(connection)
