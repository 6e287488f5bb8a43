import gc
import socket
import sys

import pytest

from scheduler import Crawler
from scheduler.cli.tuning import tuned_process
from scheduler.live.progress import Progress
from tests.site import Site, html


def interpreter():
    return sys.getswitchinterval(), gc.get_threshold(), gc.get_freeze_count() > 5000


async def test_the_python_api_leaves_its_hosts_interpreter_alone():
    usual, seen = interpreter(), set()
    async with Site({"/": html("Hello.")}) as site, Crawler() as crawler:
        await crawler.run(site.urls(), duration=0.2, on_progress=lambda _: seen.add(interpreter()))
    assert seen == {usual}


@pytest.mark.parametrize("command", [["run"], ["ab", "--policy", "uniform,optimal"]])
def test_the_commands_tune_their_process_while_they_crawl(cli, monkeypatch, command):
    usual, seen, report = interpreter(), set(), Progress.__init__

    def watched(*arguments, **fields):
        seen.add(interpreter())
        report(*arguments, **fields)

    monkeypatch.setattr(Progress, "__init__", watched)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        cli(*command, url, "--budget", "20/s", "--duration", "300ms", "--timeout", "200ms")
    assert seen
    assert all(now != before for during in seen for now, before in zip(during, usual, strict=True))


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
