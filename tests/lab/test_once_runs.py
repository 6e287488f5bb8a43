import numpy as np
import pytest

from scheduler import InputError, simulate
from scheduler.lab import simulator
from scheduler.lab.worlds import Events, Trace
from scheduler.settings import Settings
from scheduler.units import DAY, HOUR


def visits(pages, hosts, days, **options):
    world = Trace(pages, Events.of([], []), host=np.array(hosts), end=days * DAY)
    settings, made = Settings(policy="uniform", seed=0, **options), []
    edges = (0, (days + 0.9) * DAY)
    simulator.run(world, settings, edges, once_every=DAY, on_copies=lambda _, one: made.append(one))
    return Events.join(*made)


def test_each_run_spends_what_has_accrued_and_no_page_twice():
    page, time = visits(30, [0] * 30, 6, budget=10 / DAY, host_delay=1)
    assert np.bincount((time // DAY).astype(int)).tolist() == [0, *[10] * 6]
    assert (time % DAY).max() < 60
    assert np.bincount(page).tolist() == [2] * 30


def test_a_slow_host_gets_what_fits_before_the_next_run():
    _, time = visits(100, [0] * 100, 3, budget=100 / DAY, host_delay=HOUR)
    assert set(np.bincount((time // DAY).astype(int))[1:]) <= {12, 13}
    assert (time % DAY).max() <= 12.01 * HOUR


def test_daily_runs_match_the_closed_form_and_optimal_beats_uniform():
    world = {"pages": 140, "mean_rate": "1/week", "budget": "20/day", "duration": "90d", "seeds": 1}
    (even,) = simulate(policies=["uniform"], spread=0, once_every="1d", **world).results
    assert even.freshness == pytest.approx(1 - np.exp(-1), abs=0.02)
    assert even.predicted == pytest.approx(even.freshness, abs=0.03)
    uniform, optimal = simulate(
        policies=["uniform", "optimal"], spread=3, once_every="1d", **world
    ).results
    assert optimal.requests <= uniform.requests <= 20 * 90
    assert 1 - optimal.freshness < 0.97 * (1 - uniform.freshness)


@pytest.mark.parametrize("every", ["1s", "100d", "soon"])
def test_a_rhythm_that_cannot_be_played_is_refused(every):
    with pytest.raises(InputError, match="once-every"):
        simulate(once_every=every)
