"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "batches",
        sa.Column("writer", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("writer", name="pk_batches"),
    )
    op.create_table(
        "bodies",
        sa.Column("id", Id, nullable=False),
        sa.Column("hash", sa.LargeBinary(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_bodies"),
        sa.UniqueConstraint("hash", name="uq_bodies_hash"),
    )
    op.create_table(
        "counters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_counters"),
    )
    op.create_table(
        "experiments",
        sa.Column("id", Id, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("design", sa.JSON(), nullable=False),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_experiments"),
    )
    op.create_table(
        "facts",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_facts"),
    )
    op.create_table(
        "hosts",
        sa.Column("id", Id, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("requests", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("errors", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("delay", sa.Double(), nullable=True),
        sa.Column("paused_until", sa.Double(), nullable=True),
        sa.Column("notes", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_hosts"),
        sa.UniqueConstraint("name", name="uq_hosts_name"),
    )
    op.create_table(
        "robots",
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("fetched_at", sa.Double(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("origin", name="pk_robots"),
    )
    op.create_table(
        "visits",
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.Column("page_id", Id, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("gap", sa.Double(), nullable=True),
        sa.Column("change_age", sa.Double(), nullable=True),
        sa.Column("status", sa.Integer(), nullable=True),
        sa.Column("probe", sa.Boolean(), nullable=False),
        sa.Column("seen_hash", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("arm", "page_id", "number", name="pk_visits"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "workers",
        sa.Column("id", Id, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("session", sa.Text(), nullable=False),
        sa.Column("arms", sa.JSON(), nullable=False),
        sa.Column("budget", sa.Double(), nullable=True),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("demand", sa.JSON(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("visits_granted", sa.Double(), server_default="0", nullable=False),
        sa.Column("ceiling_granted", sa.Double(), server_default="0", nullable=False),
        sa.Column("visits_used", sa.Double(), server_default="0", nullable=False),
        sa.Column("ceiling_used", sa.Double(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_workers"),
    )
    op.create_table(
        "arms",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("experiment_id", Id, nullable=True),
        sa.Column("policy", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["experiment_id"], ["experiments.id"], name="fk_arms_experiment_id"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_arms"),
    )
    op.create_table(
        "leases",
        sa.Column("host_id", Id, nullable=False),
        sa.Column("worker_id", Id, nullable=True),
        sa.Column("dealt_to", Id, nullable=True),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("pages", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["host_id"], ["hosts.id"], name="fk_leases_host_id"),
        sa.ForeignKeyConstraint(["worker_id"], ["workers.id"], name="fk_leases_worker_id"),
        sa.PrimaryKeyConstraint("host_id", name="pk_leases"),
    )
    op.create_index("ix_leases_dealt_to", "leases", ["dealt_to"])
    op.create_index("ix_leases_worker_id", "leases", ["worker_id"])
    op.create_table(
        "loans",
        sa.Column("borrower_id", Id, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("host_id", Id, nullable=False),
        sa.Column("granted", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["borrower_id"], ["workers.id"], name="fk_loans_borrower_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("borrower_id", "number", name="pk_loans"),
    )
    op.create_table(
        "pages",
        sa.Column("id", Id, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("host_id", Id, nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("private_ok", sa.Boolean(), nullable=False),
        sa.Column("lastmod", sa.Double(), nullable=True),
        sa.Column("added_at", sa.Double(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["host_id"], ["hosts.id"], name="fk_pages_host_id"),
        sa.PrimaryKeyConstraint("id", name="pk_pages"),
        sa.UniqueConstraint("url", name="uq_pages_url"),
    )
    op.create_index("ix_pages_host_id", "pages", ["host_id"])
    op.create_index("ix_pages_revision", "pages", ["revision"])
    op.create_table(
        "sources",
        sa.Column("id", Id, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("host_id", Id, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("depth", sa.Integer(), nullable=True),
        sa.Column("max_pages", sa.Integer(), nullable=True),
        sa.Column("weight", sa.Double(), nullable=True),
        sa.Column("read_at", sa.Double(), nullable=True),
        sa.Column("next_read", sa.Double(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("notes", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["host_id"], ["hosts.id"], name="fk_sources_host_id"),
        sa.PrimaryKeyConstraint("id", name="pk_sources"),
        sa.UniqueConstraint("url", name="uq_sources_url"),
    )
    op.create_table(
        "versions",
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.Column("page_id", Id, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("body_hash", sa.LargeBinary(), nullable=False),
        sa.Column("content_type", sa.Text(), nullable=True),
        sa.Column("headers", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["body_hash"], ["bodies.hash"], name="fk_versions_body_hash"),
        sa.PrimaryKeyConstraint("arm", "page_id", "number", name="pk_versions"),
    )
    op.create_index("ix_versions_body_hash", "versions", ["body_hash"])
    op.create_table(
        "copies",
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.Column("page_id", Id, nullable=False),
        sa.Column("tracked", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("etag", sa.LargeBinary(), nullable=True),
        sa.Column("last_modified", sa.LargeBinary(), nullable=True),
        sa.Column("seen_hash", sa.LargeBinary(), nullable=True),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=True),
        sa.Column("rules", sa.BigInteger(), nullable=True),
        sa.Column("version", sa.Integer(), server_default="0", nullable=False),
        sa.Column("visits", sa.Integer(), server_default="0", nullable=False),
        sa.Column("changes", sa.Integer(), server_default="0", nullable=False),
        sa.Column("failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("checked_at", sa.Double(), nullable=True),
        sa.Column("changed_at", sa.Double(), nullable=True),
        sa.Column("notes", sa.Text(), nullable=True),
        sa.Column("rate", sa.Double(), nullable=True),
        sa.Column("interval", sa.Double(), nullable=True),
        sa.Column("next_visit", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["arm"], ["arms.id"], name="fk_copies_arm"),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="fk_copies_page_id"),
        sa.PrimaryKeyConstraint("arm", "page_id", name="pk_copies"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_copies_arm_tracked_state", "copies", ["arm", "tracked", "state"])
    op.create_table(
        "events",
        sa.Column("id", Id, autoincrement=False, nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("page_id", Id, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("moved_to", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="fk_events_page_id"),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
    )
    op.create_table(
        "periods",
        sa.Column("id", Id, nullable=False),
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=False),
        sa.Column("covered", sa.Double(), nullable=False),
        sa.Column("first_requests", sa.BigInteger(), nullable=False),
        sa.Column("visit_requests", sa.BigInteger(), nullable=False),
        sa.Column("probe_requests", sa.BigInteger(), nullable=False),
        sa.Column("other_requests", sa.BigInteger(), nullable=False),
        sa.Column("paid_requests", sa.BigInteger(), nullable=False),
        sa.Column("not_modified", sa.BigInteger(), nullable=False),
        sa.Column("errors", sa.BigInteger(), nullable=False),
        sa.Column("changes", sa.BigInteger(), nullable=False),
        sa.Column("probes_fresh", sa.BigInteger(), nullable=False),
        sa.Column("probes_stale", sa.BigInteger(), nullable=False),
        sa.Column("probes_unknown", sa.BigInteger(), nullable=False),
        sa.Column("age_low_sum", sa.Double(), nullable=False),
        sa.Column("age_high_sum", sa.Double(), nullable=False),
        sa.Column("exposure", sa.Double(), nullable=False),
        sa.Column("planned_sum", sa.Double(), nullable=False),
        sa.Column("predicted_sum", sa.Double(), nullable=False),
        sa.Column("planned_age_sum", sa.Double(), nullable=False),
        sa.Column("predicted_age_sum", sa.Double(), nullable=False),
        sa.Column("calibration", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["arm"], ["arms.id"], name="fk_periods_arm"),
        sa.PrimaryKeyConstraint("id", name="pk_periods"),
    )
    op.create_index("ix_periods_arm_ended_at", "periods", ["arm", "ended_at"])
    op.create_table(
        "probes",
        sa.Column("arm", sa.Integer(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("elapsed", sa.Double(), nullable=False),
        sa.Column("page_id", Id, nullable=False),
        sa.Column("fresh", sa.Boolean(), nullable=True),
        sa.Column("age_low", sa.Double(), nullable=False),
        sa.Column("age_high", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["arm"], ["arms.id"], name="fk_probes_arm"),
        sa.PrimaryKeyConstraint("arm", "number", name="pk_probes"),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO counters (name, value) VALUES ('event', 0), ('revision', 0)")
    op.execute("INSERT INTO arms (id) VALUES (0)")
