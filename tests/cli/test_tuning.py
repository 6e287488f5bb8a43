import gc

from scheduler.live.tuning import tuned_process


def test_the_collector_stops_walking_a_large_lasting_heap_and_gets_it_back_afterwards():
    before = list(gc.callbacks), gc.get_threshold()
    with tuned_process():
        lasting = [[] for _ in range(150_000)]
        gc.collect()
        assert len(gc.get_objects()) < len(lasting) / 2
    assert len(gc.get_objects()) > len(lasting)
    assert (gc.callbacks, gc.get_threshold()) == before


def test_cycles_that_keep_being_replaced_do_not_pile_up_frozen():
    with tuned_process():
        for _ in range(40):
            ring = [[] for _ in range(25_000)]
            ring[0].append(ring)
            gc.collect()
        del ring
        assert gc.collect() > 25_000


def test_cycles_made_during_a_run_are_still_collected():
    with tuned_process():
        cycle = []
        cycle.append(cycle)
        gc.collect()
        del cycle
        assert gc.collect() >= 1
