"""What a run holds in memory about its pages and hosts."""

from typing import NamedTuple

from scheduler.core.planner import Planner
from scheduler.live.clock import Clock
from scheduler.live.cluster.membership import Membership
from scheduler.live.schedule.hosts import HostTable
from scheduler.live.schedule.pages import PageTable


class Schedule(NamedTuple):
    """The planner, with what it lacks in a live crawl: a clock, and what its indexes stand for."""

    planner: Planner
    clock: Clock
    pages: PageTable
    hosts: HostTable
    membership: Membership  # which of the hosts this process may ask
