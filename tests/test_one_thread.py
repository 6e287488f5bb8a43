from threadpoolctl import threadpool_info, threadpool_limits

from scheduler.lab import simulator
from scheduler.lab.worlds import gamma_world
from scheduler.one_thread import one_blas_thread
from scheduler.settings import Settings


def numpys_threads():
    return [each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]]


def test_a_simulation_uses_one_thread_and_gives_the_callers_setting_back():
    seen = []
    with threadpool_limits(2):
        before = numpys_threads()
        world, settings = gamma_world(20, 1.0, 1), Settings(budget="20/s", host_delay=0)
        simulator.run(world, settings, (0, 2), progress=lambda _: seen.append(numpys_threads()))
        assert seen[0] == [1] * len(before)
        assert numpys_threads() == before


def test_the_limit_lasts_until_the_last_of_two_overlapping_users_ends():
    with threadpool_limits(2):
        before = numpys_threads()
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert numpys_threads() == [1] * len(before)
        second.__exit__(None, None, None)
        assert numpys_threads() == before
