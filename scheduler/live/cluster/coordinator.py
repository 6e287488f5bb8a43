"""What the longest-serving worker does for all: it deals out hosts, and grants shares."""

import time

import numpy as np

from scheduler.live.cluster.dealing import affordable, deal_hosts, page_shares, split_budget
from scheduler.settings import Settings
from scheduler.units import DAY
from store.cluster import leases
from store.database import Database

_REST_AFTER_COUNTING = 10  # times as long as it took


class Coordinator:
    """Deals out hosts and shares of the budget while one worker leads. Its calls block."""

    def __init__(self, db: Database, settings: Settings, arm_ids: list[int], me: int) -> None:
        self._db, self._settings, self._arm_ids, self.me = db, settings, arm_ids, me
        self._counted = (-1, 0)  # the revision, and the number of hosts
        self._count_at = 0.0
        self._dealt_for: object = None

    def lead(self) -> None:
        peers = leases.peers(self._db)
        if peers and peers[0].id == self.me:
            self._count()
            self._deal([peer.id for peer in peers])
            self._grant(peers)

    def _count(self) -> None:
        started = time.monotonic()
        if started >= self._count_at and (extent := leases.extent(self._db)) != self._counted:
            leases.count_pages(self._db, self._arm_ids[0], self._counted[0])
            self._counted = extent
            self._count_at = started + _REST_AFTER_COUNTING * (time.monotonic() - started)

    def _deal(self, workers: list[int]) -> None:
        if self._dealt_for != (workers, self._counted):
            leases.deal(self._db, deal_hosts(leases.all_leases(self._db), workers))
            self._dealt_for = workers, self._counted

    def _grant(self, peers: list[leases.Peer]) -> None:
        settings, pages = self._settings, [peer.pages for peer in peers]
        budget = (settings.budget or sum(pages) / DAY) * len(self._arm_ids)
        threshold, visits = split_budget(
            pages, [peer.demand for peer in peers], budget * (1 - settings.probe_share)
        )
        # Each needs room for its budget. The rest of the ceiling is for first copies.
        spent = min(1.0, budget / settings.ceiling(budget))
        ceiling = spent * visits + (1 - spent) * page_shares(pages)
        most = np.array([peer.most for peer in peers])
        grants = zip(
            affordable(visits, most[:, 0]).tolist(),
            affordable(ceiling, most[:, 1]).tolist(),
            strict=True,
        )
        ids = (peer.id for peer in peers)
        leases.publish(self._db, self.me, threshold, dict(zip(ids, grants, strict=True)))
