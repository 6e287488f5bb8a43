"""The tables. Times are seconds since the Unix epoch, in UTC; rates are per second.

A page is a URL. A copy is what one arm holds of it. Arm 0 is the ordinary crawl; each A/B test
has arms of its own, and a page belongs to an arm when that arm has a row for it in `copies`.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

_REMARKED = text("state = 'ok' AND detail IS NOT NULL")
NEVER_FETCHED = text("version = 0 AND state <> 'new'")  # though it has been tried

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# SQLite numbers rows by itself only for a key of type INTEGER, which has 64 bits there.
Id = BigInteger().with_variant(Integer, "sqlite")

# "event" and "revision". Taking a number locks its row until commit, so numbers appear in order.
counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

# Small facts by name: the last run's settings, the webhook's cursor.
facts = Table(
    "facts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

hosts = Table(
    "hosts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("requests", BigInteger, nullable=False, server_default="0"),
    Column("errors", BigInteger, nullable=False, server_default="0"),
    Column("delay", Double),  # in force: the setting or a longer Crawl-delay
    Column("paused_until", Double),
    Column("notes", Text),  # JSON: trust in validators and dates, and learnt noise
    # No request ended later. It is kept up only where the delay is long, and with each pause.
    Column("asked_at", Double),
    Column("log_revision", BigInteger),  # at which `import` last added to its pages' logs
    Column("failing_since", Double),  # every request since has failed; null while it answers
    Column("failure", Text),  # the latest cause, which means nothing without that time
)

robots = Table(
    "robots",
    metadata,
    Column("origin", Text, primary_key=True),
    Column("fetched_at", Double, nullable=False),
    Column("body", LargeBinary, nullable=False),  # empty where the host has none
)

sources = Table(
    "sources",
    metadata,
    Column("id", Id, primary_key=True),
    Column("url", Text, nullable=False, unique=True),
    Column("host_id", Id, ForeignKey("hosts.id"), nullable=False),
    Column("kind", Text, nullable=False),  # sitemap, feed or site; or found, if nobody gave it
    Column("depth", Integer),
    Column("max_pages", Integer),
    Column("weight", Double),  # of the pages that it brings
    Column("read_at", Double),
    Column("next_read", Double),
    Column("error", Text),
    Column("notes", Text),  # JSON
    Column("scope", Text),  # JSON: which of the URLs that it lists are taken
    Column("home_id", Id),  # the host of most of its pages, whose worker follows it
)

pages = Table(
    "pages",
    metadata,
    Column("id", Id, primary_key=True),
    Column("url", Text, nullable=False, unique=True),
    Column("host_id", Id, ForeignKey("hosts.id"), nullable=False, index=True),
    Column("weight", Double, nullable=False),
    Column("private_ok", Boolean, nullable=False),  # the user, or a private host, named it
    Column("lastmod", Double),  # the latest date that a source claimed for it
    Column("added_at", Double, nullable=False),
    Column("revision", BigInteger, nullable=False, index=True),  # how a run notices edits
    # What the page was added with, which outranks the rules in the settings.
    Column("every", Double),  # a sure interval
    Column("tags", Text),  # joined by commas
    Column("selector", Text),  # of the content to compare
    Column("found", Boolean),  # by a source, and never named by the user; null if that is unknown
)

# A page that has left a source with --drop-unlisted and waits to be dropped, or one that has left
# the crawl with a `gone` event. The first kind has a source, and the second a reason.
departures = Table(
    "departures",
    metadata,
    Column("page_id", Id, ForeignKey("pages.id"), primary_key=True, autoincrement=False),
    Column("source_id", Id, ForeignKey("sources.id", ondelete="CASCADE"), index=True),
    Column("time", Double, nullable=False),
    Column("reason", Text),
)

experiments = Table(
    "experiments",
    metadata,
    Column("id", Id, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("design", JSON, nullable=False),  # fixed before the start
    Column("finished_at", Double),
)

arms = Table(
    "arms",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("experiment_id", Id, ForeignKey("experiments.id")),
    Column("policy", Text),  # null for arm 0, whose policy is a setting
)

copies = Table(
    "copies",
    metadata,
    Column("arm", Integer, ForeignKey("arms.id"), primary_key=True),
    Column("page_id", Id, ForeignKey("pages.id"), primary_key=True),
    Column("tracked", Boolean, nullable=False),  # false after `remove`; a run never writes it
    Column("state", Text, nullable=False),  # see rows.State
    Column("detail", Text),  # the last error, or where the page moved
    Column("etag", LargeBinary),
    Column("last_modified", LargeBinary),
    Column("seen_hash", LargeBinary),  # of the last good bytes, which noise may keep unstored
    Column("fingerprint", LargeBinary),  # of what is compared
    Column("rules", BigInteger),  # names the fingerprint's version and the rules it was made by
    Column("version", Integer, nullable=False, server_default="0"),  # the current one; 0 for none
    Column("visits", Integer, nullable=False, server_default="0"),
    Column("changes", Integer, nullable=False, server_default="0"),
    Column("failures", Integer, nullable=False, server_default="0"),  # in a row
    Column("checked_at", Double),  # the last good visit
    Column("changed_at", Double),
    Column("notes", Text),  # JSON: learnt noise, alternating versions, doubts
    Column("rate", Double),
    Column("interval", Double),
    Column("next_visit", Double),
    Column("paused", Boolean, nullable=False, server_default=false()),  # only while it is tracked
    Column("period", Double),  # between its changes, if its visits are timed by that
    Index(None, "arm", "tracked", "state"),
    Index(None, "detail", "tracked", sqlite_where=_REMARKED, postgresql_where=_REMARKED),
    Index(
        None,
        *("arm", "tracked", "paused", "state"),
        sqlite_where=NEVER_FETCHED,
        postgresql_where=NEVER_FETCHED,
    ),
    Index(
        None, "paused", "state", sqlite_where=text("paused = 1"), postgresql_where=text("paused")
    ),
    sqlite_with_rowid=False,
)

# The visits that `check` is waiting for. A check's number is the revision that it made.
checks = Table(
    "checks",
    metadata,
    Column("page_id", Id, ForeignKey("pages.id"), primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("asked_at", Double, nullable=False),
    Column("changes", Integer),  # the copy's, at the asking; null if it had no live copy
    Column("answered", Boolean, nullable=False, server_default=false()),
    Column("obstacle", Text),  # why no visit could be made
    sqlite_with_rowid=False,
)

# What other crawlers have asked for, been given and brought back. See tickets/.
ticket_orders = Table(
    "ticket_orders",
    metadata,
    Column("id", Text, primary_key=True),
    Column("wanted", Integer, nullable=False),
    Column("life", Double, nullable=False),  # of each ticket, from its `not_before`
    Column("ahead", Double, nullable=False),  # how long a ticket may have to wait for its host
    Column("asked_at", Double, nullable=False),
    Column("taken_at", Double),  # by the worker that is filling it
    Column("filled", Boolean, nullable=False, server_default=false()),
    Column("obstacle", Text),  # why it could get no tickets
)

tickets = Table(
    "tickets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("order_id", Text, nullable=False, index=True),
    Column("page_id", Id, ForeignKey("pages.id"), nullable=False),
    Column("host_id", Id, nullable=False),
    Column("purpose", Text, nullable=False),  # first, revisit or probe
    Column("paid", Boolean, nullable=False),
    Column("issued_at", Double, nullable=False),
    Column("not_before", Double, nullable=False),
    Column("expires", Double, nullable=False, index=True),
    Column("etag", LargeBinary),  # the validators that it told the fetcher to send
    Column("last_modified", LargeBinary),
    Column("draws", Integer, nullable=False),  # probes that drew its page while it was open
    Column("result", Text),  # the visit's verdict, or "late"; null while it is open
)

# An answer stays here only until it has been judged.
answers = Table(
    "answers",
    metadata,
    Column("ticket_id", Text, ForeignKey("tickets.id", ondelete="CASCADE"), primary_key=True),
    Column("time", Double, nullable=False),
    Column("status", Integer, nullable=False),  # 0 without a response
    Column("headers", Text, nullable=False),  # JSON pairs
    Column("hash", LargeBinary),
    Column("url", Text),  # where redirects led
    Column("error", Text),
    Column("held", Boolean, nullable=False, server_default=false()),  # while an A/B test runs
    Column("body", LargeBinary),
)

# Budget that is earned and not spent. An A/B test has one, under its first arm. See accounts.py.
accounts = Table(
    "accounts",
    metadata,
    Column("arm", Integer, ForeignKey("arms.id"), primary_key=True, autoincrement=False),
    Column("time", Double, nullable=False),
    Column("unspent", Double, nullable=False),
    Column("rate", Double, nullable=False),
    Column("reserve", Double, nullable=False),
)

visits = Table(
    "visits",
    metadata,
    Column("arm", Integer, primary_key=True),
    Column("page_id", Id, primary_key=True),
    Column("number", Integer, primary_key=True),  # counts the copy's visits from 1
    Column("time", Double, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("gap", Double),  # since the previous good visit; null where this is no evidence
    Column("change_age", Double),  # since the latest change, where a trusted date tells
    Column("status", Integer),
    Column("probe", Boolean, nullable=False),
    Column("seen_hash", LargeBinary),  # the first 8 bytes of the copy's, after this visit
    Column("quiet", Double),  # where signals prompted it: the time that their source vouched for
    sqlite_with_rowid=False,
)

# Another crawler's fetches of a page, from `import`. Retention leaves them alone.
logs = Table(
    "logs",
    metadata,
    Column("page_id", Id, ForeignKey("pages.id"), primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
    # These are worked out from the fetches, and `requests` is null until that has been done.
    Column("requests", Integer),
    Column("first_at", Double),
    Column("last_at", Double),
    Column("revisits", Integer),  # the requests that were evidence
    Column("changes", Integer),
    Column("watched", Double),  # the sum of those revisits' gaps
    Column("fresh", Double),  # of that time, how long that crawler's copy was likely fresh
    Column("rate", Double),  # null if the page is gone, or nothing can be said
    Column("fetches", LargeBinary, nullable=False),  # packed; see logs/fetches.py
)

# The pages that each source lists. An A/B test's arms read the sources for themselves.
listings = Table(
    "listings",
    metadata,
    Column("arm", Integer, primary_key=True),
    Column("page_id", Id, ForeignKey("pages.id"), primary_key=True),
    Column("source_id", Id, ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True),
    Column("document", BigInteger, nullable=False),  # a hash of the URL that lists it
    Column("date", Double),  # the latest that the source has given it
    Column("signalled", Double),  # the latest time that the last move of that date can stand for
    Index(None, "source_id", "arm", "document"),
    sqlite_with_rowid=False,
)

# What each arm has learnt of each source.
source_records = Table(
    "source_records",
    metadata,
    Column("arm", Integer, primary_key=True),
    Column("source_id", Id, ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True),
    Column("url", Text, nullable=False),  # the source's or, for a found one, its sitemap's
    Column("recall", Double),  # null unless it is used as a signal
    Column("precision", Double),
    Column("interval", Double),
    Column("notes", Text, nullable=False),  # JSON
)

# Snapshots of what the crawl's policy has learnt. `visits` can rebuild them. See run/learnt.py.
learning = Table(
    "learning",
    metadata,
    Column("id", Text, primary_key=True),
    Column("session", Text, nullable=False),  # of the run that wrote it, as in `workers`
    Column("version", Text, nullable=False),  # of the code, the policy and the history
    Column("time", Double, nullable=False),
    Column("pages", BigInteger, nullable=False),  # that it has room for, removed ones too
    Column("hosts", LargeBinary, nullable=False),  # the ids of those that the run held, packed
    Column("digest", LargeBinary),  # of its pieces; null until they are all there
)

learning_pieces = Table(
    "learning_pieces",
    metadata,
    Column("learning_id", Text, ForeignKey("learning.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),  # zstd
)

bodies = Table(
    "bodies",
    metadata,
    Column("id", Id, primary_key=True),
    Column("hash", LargeBinary, nullable=False, unique=True),  # XXH3-128 of the raw bytes
    Column("size", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),  # zstd
)

versions = Table(
    "versions",
    metadata,
    Column("arm", Integer, primary_key=True),
    Column("page_id", Id, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("time", Double, nullable=False),
    Column("body_hash", LargeBinary, ForeignKey("bodies.hash"), nullable=False, index=True),
    Column("content_type", Text),
    Column("headers", Text, nullable=False),  # JSON pairs, without cookies
    Column("url", Text),  # that gave the body, where redirects led away from the page's own
)

# A cache, for the copies whose bytes have been seen to differ. See rows.StoredSketch.
sketches = Table(
    "sketches",
    metadata,
    Column("arm", Integer, primary_key=True),
    Column("page_id", Id, primary_key=True),
    Column("body_hash", LargeBinary, nullable=False),
    Column("data", LargeBinary, nullable=False),  # zstd
    Column("body", LargeBinary),  # zstd; null where it is in `bodies`
)

# The change feed of arm 0. Ids rise without gaps, in the order of their commits.
events = Table(
    "events",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("time", Double, nullable=False),
    Column("page_id", Id, ForeignKey("pages.id"), nullable=False),
    Column("kind", Text, nullable=False),  # added, changed, gone or moved
    Column("version", Integer),
    Column("moved_to", Text),
    Column("reason", Text),  # why a page is gone; null where its server said so
)

# What an arm spent and measured in a stretch of time. All but the bounds add up, so old rows are
# merged and the rows of several workers are summed. See rows.Period.
periods = Table(
    "periods",
    metadata,
    Column("id", Id, primary_key=True),
    Column("arm", Integer, ForeignKey("arms.id"), nullable=False),
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double, nullable=False),
    Column("covered", Double, nullable=False),
    Column("first_requests", BigInteger, nullable=False),
    Column("visit_requests", BigInteger, nullable=False),
    Column("probe_requests", BigInteger, nullable=False),
    Column("other_requests", BigInteger, nullable=False),
    Column("paid_requests", BigInteger, nullable=False),
    Column("not_modified", BigInteger, nullable=False),
    Column("errors", BigInteger, nullable=False),
    Column("changes", BigInteger, nullable=False),
    Column("probes_fresh", BigInteger, nullable=False),
    Column("probes_stale", BigInteger, nullable=False),
    Column("probes_unknown", BigInteger, nullable=False),
    Column("age_low_sum", Double, nullable=False),
    Column("age_high_sum", Double, nullable=False),
    Column("exposure", Double, nullable=False),
    Column("planned_sum", Double, nullable=False),
    Column("predicted_sum", Double, nullable=False),
    Column("planned_age_sum", Double, nullable=False),
    Column("predicted_age_sum", Double, nullable=False),
    Column("calibration", JSON, nullable=False),
    Column("render_requests", BigInteger, nullable=False, server_default="0"),
    Column("check_requests", BigInteger, nullable=False, server_default="0"),
    Index(None, "arm", "ended_at"),
)

# Single probes, kept only for the arms of A/B tests, where they are paired by number.
probes = Table(
    "probes",
    metadata,
    Column("arm", Integer, ForeignKey("arms.id"), primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("elapsed", Double, nullable=False),  # the test's running time at the draw
    Column("page_id", Id, nullable=False),
    Column("fresh", Boolean),  # null where the probe failed
    Column("age_low", Double, nullable=False),
    Column("age_high", Double, nullable=False),
    sqlite_with_rowid=False,
)

# The rest is used only on PostgreSQL, where several workers share a crawl. Its times are the
# database's own.
workers = Table(
    "workers",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),  # machine and process
    Column("session", Text, nullable=False),  # the application_name of its connections
    Column("arms", JSON, nullable=False),
    Column("budget", Double),  # as it was set; null for the default
    Column("started_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),  # of all its leases; each heartbeat moves it on
    Column("demand", JSON),  # what its hosts would spend at each threshold
    Column("threshold", Double),  # the common one, as the leader last published it
    # Its fractions of the budget and of the ceiling: what the leader grants, and the most that it
    # may still be using.
    Column("visits_granted", Double, nullable=False, server_default="0"),
    Column("ceiling_granted", Double, nullable=False, server_default="0"),
    Column("visits_used", Double, nullable=False, server_default="0"),
    Column("ceiling_used", Double, nullable=False, server_default="0"),
)

leases = Table(
    "leases",
    metadata,
    Column("host_id", Id, ForeignKey("hosts.id"), primary_key=True),
    Column("worker_id", Id, ForeignKey("workers.id"), index=True),  # null while it is free
    Column("dealt_to", Id, index=True),  # the worker that should hold it
    Column("epoch", BigInteger, nullable=False),  # rises whenever the holder changes
    Column("pages", BigInteger, nullable=False),  # tracked; hosts are dealt out by this
)

# One request's turn on a host, asked of the worker that holds it.
loans = Table(
    "loans",
    metadata,
    Column("borrower_id", Id, ForeignKey("workers.id", ondelete="CASCADE"), primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("host_id", Id, nullable=False),
    Column("granted", Boolean, nullable=False),
)

# Each writer's last batch. It tells whether a commit took place when its answer was lost.
batches = Table(
    "batches",
    metadata,
    Column("writer", Text, primary_key=True),
    Column("number", BigInteger, nullable=False),
    Column("time", Double, nullable=False),
)
