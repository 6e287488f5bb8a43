"""Workers and their leases on hosts, in PostgreSQL.

The leader deals each host to a worker. Its holder stops, stores its results and releases it; only
then can the other claim it. A worker whose heartbeat is overdue is expelled, which frees its hosts.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, case, column, exists, func, literal, select, table

from store import counters
from store.bulk import among, bulk_update
from store.database import Database
from store.errors import AlreadyRunningError, UnusableDatabaseError
from store.rows import CRAWL_ARM
from store.run.loading import VISITED
from store.running import DATABASE_TIME
from store.schema import copies, hosts, leases, loans, pages, workers

_JOIN_LOCK = 0x7265637261776C02
_SESSIONS = table("pg_stat_activity", column("pid"), column("application_name"), column("usename"))
_DEAL = bulk_update(leases, "dealt_to")
_SET_PAGES = bulk_update(leases, "pages")

Fractions = tuple[float, float]  # of the budget, and of the ceiling


class Heartbeat(NamedTuple):
    """What a worker learns when it renews its leases."""

    granted: Fractions
    leader: bool
    overdue: bool  # some worker should be expelled
    to_do: bool  # there are hosts to claim or to release


class Peer(NamedTuple):
    """One worker, as the leader sees it."""

    id: int
    name: str
    budget: float | None
    demand: list[float] | None
    pages: int  # on the hosts that it holds
    most: Fractions  # that it may be using


class Lease(NamedTuple):
    """Which worker holds a host, and which one it has been dealt to."""

    host_id: int
    worker_id: int | None
    dealt_to: int | None
    epoch: int
    pages: int


def enrol(
    db: Database,
    name: str,
    arms: Sequence[int],
    budget: float | None,
    lease: float,
    *,
    only_if_first: bool = False,
) -> int:
    """Become a worker. An A/B test pairs its probes in one process, so it runs alone."""
    expel_overdue(db)
    with db.write() as connection:
        connection.execute(select(func.pg_advisory_xact_lock(_JOIN_LOCK)))
        _remove(connection, _own_ids(db, connection))
        for other in connection.execute(select(workers.c.name, workers.c.arms)):
            if only_if_first:
                raise AlreadyRunningError(f"{other.name} is already running on {db.name}")
            if not list(arms) == other.arms == [CRAWL_ARM]:
                raise UnusableDatabaseError(
                    f"{other.name} is running on {db.name}, and an A/B test must run alone; "
                    "stop it, or if it has crashed wait for its lease to run out"
                )
        insert = workers.insert().values(
            name=name,
            session=db.session,
            arms=list(arms),
            budget=budget,
            started_at=DATABASE_TIME,
            expires_at=DATABASE_TIME + lease,
        )
        return int(connection.execute(insert.returning(workers.c.id)).scalar_one())


def renew(
    db: Database, me: int, lease: float, using: Fractions, demand: list[float] | None
) -> Heartbeat | None:
    """Extend all this worker's leases. None if it has been expelled."""
    others = workers.alias("others")
    to_claim = exists().where(leases.c.dealt_to == me, leases.c.worker_id.is_(None))
    to_release = exists().where(leases.c.worker_id == me, leases.c.dealt_to != me)
    statement = (
        workers.update()
        .where(workers.c.id == me)
        .values(
            expires_at=DATABASE_TIME + lease,
            demand=demand,
            # A grant counts as used from the moment that it is read.
            visits_used=func.greatest(workers.c.visits_granted, using[0]),
            ceiling_used=func.greatest(workers.c.ceiling_granted, using[1]),
        )
        .returning(
            workers.c.visits_granted,
            workers.c.ceiling_granted,
            ~exists().where(others.c.id < me),
            exists().where(others.c.id != me, others.c.expires_at < DATABASE_TIME),
            to_claim | to_release,
        )
    )
    with db.autocommit() as connection:
        row = connection.execute(statement).first()
    return Heartbeat((row[0], row[1]), *row[2:]) if row else None


def expel_overdue(db: Database) -> list[str]:
    """Free the hosts of workers whose leases have run out. Returns their names."""
    overdue = (workers.c.expires_at < DATABASE_TIME) & (workers.c.session != db.session)
    with db.autocommit() as connection:
        # One that froze inside a transaction would keep its locks, and stop the feed, for good.
        theirs = _SESSIONS.c.application_name.in_(select(workers.c.session).where(overdue))
        allowed = _SESSIONS.c.usename == func.current_user()
        for pid in connection.scalars(select(_SESSIONS.c.pid).where(theirs, allowed)).all():
            connection.execute(select(func.pg_terminate_backend(pid)))
    with db.write() as connection:
        query = select(workers.c.id, workers.c.name).where(overdue)
        names = dict(connection.execute(query.with_for_update(skip_locked=True)).all())
        _remove(connection, names)
    return list(names.values())


def resign(db: Database) -> None:
    with db.write() as connection:
        _remove(connection, _own_ids(db, connection))


def _own_ids(db: Database, connection: Connection) -> Sequence[int]:
    # By session, which also finds an enrolment whose answer was lost.
    query = select(workers.c.id).where(workers.c.session == db.session)
    return connection.scalars(query.with_for_update()).all()


def _remove(connection: Connection, ids: Collection[int]) -> None:
    if ids:
        theirs = leases.update().where(among(leases.c.worker_id, ids))
        connection.execute(theirs.values(worker_id=None, epoch=leases.c.epoch + 1))
        connection.execute(workers.delete().where(among(workers.c.id, ids)))


def claim(db: Database, me: int) -> list[Lease]:
    """Take the free hosts that were dealt to this worker. Returns all the leases that it holds."""
    on_loan = exists().where(loans.c.host_id == leases.c.host_id, loans.c.granted)
    free = (
        select(leases.c.host_id)
        .where(leases.c.dealt_to == me, leases.c.worker_id.is_(None), ~on_loan)
        .where(exists().where(workers.c.id == me))
        .with_for_update(skip_locked=True, of=leases)
        .correlate(None)
    )
    with db.autocommit() as connection:
        connection.execute(
            leases.update()
            .where(leases.c.host_id.in_(free))
            .values(worker_id=me, epoch=leases.c.epoch + 1)
        )
        held = connection.execute(select(leases).where(leases.c.worker_id == me))
        return [Lease(*row) for row in held]


def release(db: Database, me: int, host_ids: Collection[int]) -> None:
    mine = leases.update().where(leases.c.worker_id == me, among(leases.c.host_id, host_ids))
    with db.autocommit() as connection:
        connection.execute(mine.values(worker_id=None, epoch=leases.c.epoch + 1))


def peers(db: Database) -> list[Peer]:
    """All workers, the leader first."""
    held = select(func.sum(leases.c.pages)).where(leases.c.worker_id == workers.c.id)
    query = select(
        workers.c.id,
        workers.c.name,
        workers.c.budget,
        workers.c.demand,
        held.scalar_subquery(),
        func.greatest(workers.c.visits_granted, workers.c.visits_used),
        func.greatest(workers.c.ceiling_granted, workers.c.ceiling_used),
    ).order_by(workers.c.id)
    with db.autocommit() as connection:
        return [
            Peer(worker_id, name, budget, demand, int(count or 0), (visits, ceiling))
            for worker_id, name, budget, demand, count, visits, ceiling in connection.execute(query)
        ]


def publish(
    db: Database, me: int, threshold: float | None, grants: Mapping[int, Fractions]
) -> None:
    """Does nothing if this worker has been expelled meanwhile, and so leads no more."""
    leader = workers.alias("leader")
    visits, ceiling = (
        case({worker: grant[part] for worker, grant in grants.items()}, value=workers.c.id)
        for part in (0, 1)
    )
    statement = (
        workers.update()
        .where(among(workers.c.id, grants), exists().where(leader.c.id == me))
        .values(threshold=threshold, visits_granted=visits, ceiling_granted=ceiling)
    )
    with db.autocommit() as connection:
        connection.execute(statement)


def extent(db: Database) -> tuple[int, int]:
    """The latest revision of pages, and the number of hosts."""
    with db.autocommit() as connection:
        count = connection.execute(select(func.count()).select_from(hosts)).scalar_one()
        return counters.current(connection, "revision"), count


def count_pages(db: Database, arm: int, after_revision: int) -> None:
    """Give each host a lease, and count the pages again where some were edited."""
    edited = pages.alias("edited")
    query = (
        select(pages.c.host_id, func.count().filter(VISITED))
        .outerjoin(copies, (copies.c.page_id == pages.c.id) & (copies.c.arm == arm))
        .where(
            pages.c.host_id.in_(select(edited.c.host_id).where(edited.c.revision > after_revision))
        )
        .group_by(pages.c.host_id)
    )
    new = select(hosts.c.id, literal(0), literal(0)).where(
        ~exists().where(leases.c.host_id == hosts.c.id)
    )
    add = db.upsert(leases).from_select(["host_id", "epoch", "pages"], new).on_conflict_do_nothing()
    with db.autocommit() as connection:
        counts = connection.execute(query).all()
        connection.execute(add)
        _SET_PAGES.run(connection, counts)


def all_leases(db: Database) -> list[Lease]:
    with db.autocommit() as connection:
        return [Lease(*row) for row in connection.execute(select(leases))]


def deal(db: Database, worker_of_host: Mapping[int, int]) -> None:
    with db.autocommit() as connection:
        _DEAL.run(connection, sorted(worker_of_host.items()))
