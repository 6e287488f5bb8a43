"""Rules for single pages, the scope of a source, and why a page is gone."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_signals()
    _checks_and_pauses()
    _accounts()
    _tickets()
    _rendering()
    _imported_logs()
    op.add_column("hosts", sa.Column("failing_since", sa.Double(), nullable=True))
    op.add_column("hosts", sa.Column("failure", sa.Text(), nullable=True))
    _learning()
    _sketches()
    op.add_column("copies", sa.Column("period", sa.Double(), nullable=True))
    op.add_column("events", sa.Column("reason", sa.Text(), nullable=True))
    op.add_column("pages", sa.Column("every", sa.Double(), nullable=True))
    op.add_column("pages", sa.Column("tags", sa.Text(), nullable=True))
    op.add_column("pages", sa.Column("selector", sa.Text(), nullable=True))
    op.add_column("pages", sa.Column("found", sa.Boolean(), nullable=True))
    op.add_column("versions", sa.Column("url", sa.Text(), nullable=True))
    op.add_column("sources", sa.Column("scope", sa.Text(), nullable=True))
    op.create_table(
        "departures",
        sa.Column("page_id", Id, nullable=False, autoincrement=False),
        sa.Column("source_id", Id, nullable=True),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="fk_departures_page_id"),
        sa.ForeignKeyConstraint(
            ["source_id"], ["sources.id"], name="fk_departures_source_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("page_id", name="pk_departures"),
    )
    op.create_index("ix_departures_source_id", "departures", ["source_id"])


def _tickets() -> None:
    op.create_table(
        "ticket_orders",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("wanted", sa.Integer(), nullable=False),
        sa.Column("life", sa.Double(), nullable=False),
        sa.Column("ahead", sa.Double(), nullable=False),
        sa.Column("asked_at", sa.Double(), nullable=False),
        sa.Column("taken_at", sa.Double(), nullable=True),
        sa.Column("filled", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("obstacle", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_ticket_orders"),
    )
    op.create_table(
        "tickets",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("order_id", sa.Text(), nullable=False),
        sa.Column("page_id", Id, nullable=False),
        sa.Column("host_id", Id, nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("paid", sa.Boolean(), nullable=False),
        sa.Column("issued_at", sa.Double(), nullable=False),
        sa.Column("not_before", sa.Double(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.Column("etag", sa.LargeBinary(), nullable=True),
        sa.Column("last_modified", sa.LargeBinary(), nullable=True),
        sa.Column("draws", sa.Integer(), nullable=False),
        sa.Column("result", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="fk_tickets_page_id"),
        sa.PrimaryKeyConstraint("id", name="pk_tickets"),
    )
    op.create_index("ix_tickets_order_id", "tickets", ["order_id"])
    op.create_index("ix_tickets_expires", "tickets", ["expires"])
    op.create_table(
        "answers",
        sa.Column("ticket_id", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("status", sa.Integer(), nullable=False),
        sa.Column("headers", sa.Text(), nullable=False),
        sa.Column("hash", sa.LargeBinary(), nullable=True),
        sa.Column("url", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("held", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("body", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["ticket_id"], ["tickets.id"], name="fk_answers_ticket_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("ticket_id", name="pk_answers"),
    )


def _checks_and_pauses() -> None:
    op.add_column(
        "copies", sa.Column("paused", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_index(
        "ix_copies_paused_state",
        "copies",
        ["paused", "state"],
        sqlite_where=sa.text("paused = 1"),
        postgresql_where=sa.text("paused"),
    )
    never_fetched = sa.text("version = 0 AND state <> 'new'")
    op.create_index(
        "ix_copies_arm_tracked_paused_state",
        "copies",
        ["arm", "tracked", "paused", "state"],
        sqlite_where=never_fetched,
        postgresql_where=never_fetched,
    )
    op.add_column(
        "periods", sa.Column("check_requests", sa.BigInteger(), nullable=False, server_default="0")
    )
    op.create_table(
        "checks",
        sa.Column("page_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("asked_at", sa.Double(), nullable=False),
        sa.Column("changes", sa.Integer(), nullable=True),
        sa.Column("answered", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("obstacle", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="fk_checks_page_id"),
        sa.PrimaryKeyConstraint("page_id", "number", name="pk_checks"),
        sqlite_with_rowid=False,
    )


def _imported_logs() -> None:
    op.add_column("hosts", sa.Column("log_revision", sa.BigInteger(), nullable=True))
    op.create_table(
        "logs",
        sa.Column("page_id", Id, nullable=False, autoincrement=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("requests", sa.Integer(), nullable=True),
        sa.Column("first_at", sa.Double(), nullable=True),
        sa.Column("last_at", sa.Double(), nullable=True),
        sa.Column("revisits", sa.Integer(), nullable=True),
        sa.Column("changes", sa.Integer(), nullable=True),
        sa.Column("watched", sa.Double(), nullable=True),
        sa.Column("fresh", sa.Double(), nullable=True),
        sa.Column("rate", sa.Double(), nullable=True),
        sa.Column("fetches", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="fk_logs_page_id"),
        sa.PrimaryKeyConstraint("page_id", name="pk_logs"),
    )


def _rendering() -> None:
    op.add_column(
        "periods", sa.Column("render_requests", sa.BigInteger(), nullable=False, server_default="0")
    )
    # So that `status` finds the empty shells among a million pages.
    few = sa.text("state = 'ok' AND detail IS NOT NULL")
    op.create_index(
        "ix_copies_detail_tracked",
        "copies",
        ["detail", "tracked"],
        sqlite_where=few,
        postgresql_where=few,
    )


def _learning() -> None:
    op.create_table(
        "learning",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("session", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("pages", sa.BigInteger(), nullable=False),
        sa.Column("hosts", sa.LargeBinary(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_learning"),
    )
    op.create_table(
        "learning_pieces",
        sa.Column("learning_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("learning_id", "number", name="pk_learning_pieces"),
        sa.ForeignKeyConstraint(
            ["learning_id"], ["learning.id"], "fk_learning_pieces_learning_id", ondelete="CASCADE"
        ),
    )


def _accounts() -> None:
    """An arm has been earning since it last paid for a request, or since it stored its savings."""
    op.add_column("hosts", sa.Column("asked_at", sa.Double(), nullable=True))
    accounts = op.create_table(
        "accounts",
        sa.Column("arm", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("unspent", sa.Double(), nullable=False),
        sa.Column("rate", sa.Double(), nullable=False),
        sa.Column("reserve", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["arm"], ["arms.id"], name="fk_accounts_arm"),
        sa.PrimaryKeyConstraint("arm", name="pk_accounts"),
    )
    connection = op.get_bind()
    facts = sa.table("facts", sa.column("name"), sa.column("value", sa.JSON()))
    saved = connection.scalar(sa.select(facts.c.value).where(facts.c.name == "reserve"))
    last_paid = sa.text(
        "SELECT arm, coalesce(max(CASE WHEN paid_requests > 0 THEN ended_at END), min(started_at)) "
        "FROM periods GROUP BY arm"
    )
    for arm, time in connection.execute(last_paid).all():
        account = {"time": time, "unspent": 0.0, "reserve": 0.0}
        if arm == 0 and saved and saved["time"] >= time:
            account = {"time": saved["time"], "unspent": saved["unspent"], "reserve": saved["size"]}
        connection.execute(accounts.insert().values(arm=arm, rate=0.0, **account))


def _sketches() -> None:
    op.create_table(
        "sketches",
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.Column("page_id", Id, nullable=False),
        sa.Column("body_hash", sa.LargeBinary(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("arm", "page_id", name="pk_sketches"),
    )


def _add_signals() -> None:
    row_id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

    def source_key(table: str) -> sa.ForeignKeyConstraint:
        name = f"fk_{table}_source_id"
        return sa.ForeignKeyConstraint(["source_id"], ["sources.id"], name, ondelete="CASCADE")

    op.add_column("sources", sa.Column("home_id", row_id, nullable=True))
    op.add_column("visits", sa.Column("quiet", sa.Double(), nullable=True))
    op.create_table(
        "listings",
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.Column("page_id", row_id, nullable=False),
        sa.Column("source_id", row_id, nullable=False),
        sa.Column("document", sa.BigInteger(), nullable=False),
        sa.Column("date", sa.Double(), nullable=True),
        sa.Column("signalled", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("arm", "page_id", "source_id", name="pk_listings"),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], "fk_listings_page_id"),
        source_key("listings"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "ix_listings_source_id_arm_document", "listings", ["source_id", "arm", "document"]
    )
    op.create_table(
        "source_records",
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.Column("source_id", row_id, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("recall", sa.Double(), nullable=True),
        sa.Column("precision", sa.Double(), nullable=True),
        sa.Column("interval", sa.Double(), nullable=True),
        sa.Column("notes", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("arm", "source_id", name="pk_source_records"),
        source_key("source_records"),
    )
