"""Pages with a sure interval, in the plan and in the planner."""

from dataclasses import replace

import numpy as np
import pytest

from scheduler.core.policies import POLICIES
from scheduler.core.policy_runner import PolicyRunner
from scheduler.model.closed_forms import expected
from tests.core.policies.crawls import history, snapshot

every_policy = pytest.mark.parametrize("policy", POLICIES)


@every_policy
@pytest.mark.parametrize("count", [10, 40])
def test_the_policy_leaves_them_out_and_the_freshness_counts_them(policy, count):
    rate, sure = np.linspace(0.1, 3, 40), np.where(np.arange(40) < count, 0.25, 0.0)
    state = replace(snapshot(40, 4.0, history(rate, 4, 1)), sure=sure)
    plan = PolicyRunner(policy, "freshness", rate).replan(state)
    assert (plan.interval[:count] == 0.25).all()
    assert (1 / plan.interval[count:]).sum() == pytest.approx(state.budget * (count < 40), rel=1e-3)
    freshness, _ = expected(rate, 1 / plan.interval, np.ones(40))
    assert plan.planned_freshness == pytest.approx(freshness, abs=1e-3)
