"""Rules for single pages, the scope of a source, and why a page is gone."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("events", sa.Column("reason", sa.Text(), nullable=True))
    op.add_column("pages", sa.Column("every", sa.Double(), nullable=True))
    op.add_column("pages", sa.Column("tags", sa.Text(), nullable=True))
    op.add_column("pages", sa.Column("selector", sa.Text(), nullable=True))
    op.add_column("sources", sa.Column("scope", sa.Text(), nullable=True))
