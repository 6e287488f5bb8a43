"""The policies. A new one takes a class (see `policy.py`) and a row of this table."""

from collections.abc import Callable

from scheduler.core.policies.baselines import Nutch, StormCrawler
from scheduler.core.policies.optimal import Optimal
from scheduler.core.policies.plugin import PluggedIn
from scheduler.core.policies.policy import Policy
from scheduler.core.policies.textbook import OptimalPoint, Proportional, Uniform
from scheduler.settings import Objective, PolicyName

POLICIES: dict[PolicyName, Callable[[Objective], Policy]] = {
    "uniform": Uniform,
    "proportional": Proportional,
    "optimal": Optimal,
    "optimal-point": OptimalPoint,
    "nutch": Nutch,
    "stormcrawler": StormCrawler,
}


def make_policy(name: PolicyName, objective: Objective) -> Policy:
    """Any name that is not in the table is a plug-in's."""
    return POLICIES[name](objective) if name in POLICIES else PluggedIn(name, objective)
