"""Refusing the writes of a worker that no longer holds the host."""

from collections.abc import Callable, Mapping, Sequence

from sqlalchemy import Connection, select

from store.bulk import among
from store.rows import CheckAnswer, Estimate, HostUpdate
from store.run.batch import Item, record_of
from store.schema import hosts, leases, pages
from store.tickets.rows import TicketRow

Epochs = Mapping[int, int]  # by host id


class Fence:
    """The leases that a worker believes it holds. `on_refusal` is told of those that it lost.

    Replace `epochs` and never change it in place: a queued item keeps the one it was made under.
    """

    def __init__(self, on_refusal: Callable[[Epochs], None]) -> None:
        self.epochs: Epochs = {}
        self.on_refusal = on_refusal


def admit(
    connection: Connection, stamped: Sequence[tuple[Item, Epochs]]
) -> tuple[list[Item], dict[int, int]]:
    """The items that may be written, and the leases found lost.

    The leases stay locked until commit, so a new owner reads all that its forerunner wrote.
    """
    estimated = {item.page_id for item, _ in stamped if isinstance(item, Estimate)}
    query = select(pages.c.id, pages.c.host_id).where(among(pages.c.id, estimated))
    host_of_page = dict(connection.execute(query).all()) if estimated else {}

    def host_of(item: Item) -> int | None:
        if isinstance(item, Estimate):
            return host_of_page.get(item.page_id)
        owned = item if isinstance(item, HostUpdate | CheckAnswer | TicketRow) else record_of(item)
        return owned.host_id if owned else None

    host_ids = [host_of(item) for item, _ in stamped]
    query = (
        select(leases.c.host_id, leases.c.epoch)
        .where(among(leases.c.host_id, {one for one in host_ids if one is not None}))
        .order_by(leases.c.host_id)
        .with_for_update(read=True)
    )
    current = dict(connection.execute(query).all())

    admitted: list[Item] = []
    lost = {}
    pauses: dict[int, float] = {}
    for (item, epochs), host_id in zip(stamped, host_ids, strict=True):
        if host_id is None or (host_id in epochs and epochs[host_id] == current.get(host_id)):
            admitted.append(item)
            continue
        if host_id in epochs:
            lost[host_id] = epochs[host_id]
        if isinstance(item, HostUpdate):
            admitted.append(_true_for_all(connection, item, pauses, borrowed=host_id not in epochs))
    return admitted, lost


def _true_for_all(
    connection: Connection, item: HostUpdate, pauses: dict[int, float], *, borrowed: bool
) -> HostUpdate:
    """What holds of a host whoever has it: the requests were sent, and it asked for that pause.

    `pauses` has the latest known of each host, since such a pause may only lengthen one.
    """
    host_id, delay = item.host_id, item.delay if borrowed else None
    kept = HostUpdate(host_id, item.requests, item.errors, delay)
    if not item.paused_until:
        return kept
    if host_id not in pauses:
        stored = connection.scalar(select(hosts.c.paused_until).where(hosts.c.id == host_id))
        pauses[host_id] = stored or 0.0
    if item.paused_until <= pauses[host_id]:
        return kept
    pauses[host_id] = item.paused_until
    return kept._replace(paused_until=item.paused_until, asked_at=item.asked_at)
