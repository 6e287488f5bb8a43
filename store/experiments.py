"""A/B tests: their designs, their arms, and the probes that score them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select, update

from store import counters
from store.database import Database
from store.pages import add_within
from store.rows import CRAWL_ARM, NewPage, Probe, State
from store.run.loading import VISITED
from store.schema import arms, copies, experiments, hosts, pages, periods, probes

_PAGES_AT_A_TIME = 4096


class Experiment(NamedTuple):
    """A stored A/B test, with its design and the ids of its arms."""

    id: int
    created_at: float
    design: dict[str, Any]
    finished_at: float | None
    arms: list[int]  # in the order of the design's policies


class Spent(NamedTuple):
    """One arm's totals. First copies and probes serve all arms, and count under the first."""

    covered: float  # running time
    first_requests: int
    visit_requests: int
    probe_requests: int
    other_requests: int
    errors: int


def create_experiment(
    db: Database,
    design: Mapping[str, Any],
    policies: Sequence[str],
    new: Sequence[NewPage],
    now: float,
) -> Experiment:
    """Store the design, an arm for each policy and their empty copies, all or nothing."""

    def create(connection: Connection) -> Experiment:
        counters.current(connection, "revision", lock=True)  # so that two tests take turns
        insert = experiments.insert().values(created_at=now, design=dict(design))
        number = connection.execute(insert.returning(experiments.c.id)).scalar_one()
        first = (connection.scalar(select(func.max(arms.c.id))) or CRAWL_ARM) + 1
        ids = list(range(first, first + len(policies)))
        connection.execute(
            arms.insert(),
            [
                {"id": arm, "experiment_id": number, "policy": policy}
                for arm, policy in zip(ids, policies, strict=True)
            ],
        )
        for start in range(0, len(new), _PAGES_AT_A_TIME):
            add_within(connection, new[start : start + _PAGES_AT_A_TIME], now, ids)
        return Experiment(number, now, dict(design), None, ids)

    return db.write_retrying(create)


def list_experiments(db: Database) -> list[Experiment]:
    """Oldest first."""
    with db.read() as connection:
        found = {
            row.id: Experiment(row.id, row.created_at, row.design, row.finished_at, [])
            for row in connection.execute(select(experiments).order_by(experiments.c.id))
        }
        query = select(arms.c.id, arms.c.experiment_id).where(arms.c.id != CRAWL_ARM)
        for arm, number in connection.execute(query.order_by(arms.c.id)):
            found[number].arms.append(arm)
    return list(found.values())


def finish_experiment(db: Database, experiment: Experiment, now: float) -> Experiment:
    statement = update(experiments).where(experiments.c.id == experiment.id).values(finished_at=now)
    db.write_retrying(lambda connection: connection.execute(statement))
    return experiment._replace(finished_at=now)


def crawl_pages(db: Database) -> list[NewPage]:
    """The ordinary crawl's pages, less those that are paused or given up."""
    given_up = (State.GONE.value, State.MOVED.value, State.DISALLOWED.value)
    query = (
        select(pages.c.url, hosts.c.name, pages.c.weight, pages.c.private_ok)
        .join_from(copies, pages)
        .join(hosts)
        .where(copies.c.arm == CRAWL_ARM, VISITED, copies.c.state.not_in(given_up))
        .order_by(pages.c.id)
    )
    with db.read() as connection:
        return [NewPage(*row) for row in connection.execute(query)]


def spent(db: Database, arm: int) -> Spent:
    sums = (func.coalesce(func.sum(periods.c[name]), 0) for name in Spent._fields)
    with db.read() as connection:
        covered, *counts = connection.execute(select(*sums).where(periods.c.arm == arm)).one()
    return Spent(float(covered), *map(int, counts))


def read_probes(db: Database, arm_ids: Sequence[int]) -> list[list[Probe]]:
    """For each arm, its scores in order of number."""
    query = select(*(probes.c[name] for name in Probe._fields)).order_by(probes.c.number)
    with db.read() as connection:
        return [
            [Probe._make(row) for row in connection.execute(query.where(probes.c.arm == arm))]
            for arm in arm_ids
        ]
