"""The pages of a host that were added around the same time as one of them."""

from sqlalchemy import select

from store.database import Database
from store.schema import pages

_EACH_SIDE = 20


def pages_near(db: Database, host_id: int, page_id: int) -> list[int]:
    """The ids of other pages. Those added together tend to share a template."""
    query = select(pages.c.id).where(pages.c.host_id == host_id).limit(_EACH_SIDE)
    below = query.where(pages.c.id < page_id).order_by(pages.c.id.desc())
    above = query.where(pages.c.id > page_id).order_by(pages.c.id)
    with db.read() as connection:
        return [*connection.scalars(below), *connection.scalars(above)]
