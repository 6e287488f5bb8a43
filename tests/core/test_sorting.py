import numpy as np
import pytest

from scheduler.core.sorting import order_of, order_of_groups


@pytest.mark.parametrize("count", [0, 1, 499, 500, 512, 5000])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_the_orders_are_numpys_stable_ones(count, kind):
    random = np.random.default_rng(count)
    close = 1.7e9 + np.spacing(1.7e9) * np.arange(40)
    awkward = np.array([0.0, -0.0, np.inf, -np.inf, 1e-30, -1e-30, *close, *-close])
    values = np.where(
        random.random(count) < 0.5, random.choice(awkward, count), random.normal(size=count)
    ).astype(kind)
    group = random.choice([0, 1, 7, 70_000, 2**31], count)

    assert order_of(values).tolist() == values.argsort(kind="stable").tolist()
    assert order_of_groups(group).tolist() == group.argsort(kind="stable").tolist()
    assert order_of(values, group).tolist() == np.lexsort((values, group)).tolist()
