"""Over real HTTP, does optimal cope with noisy pages, and with hosts whose ETag is stuck?"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from itertools import pairwise

import numpy as np

from benchmarks.mock_crawl import Crawl, crawl, judge
from scheduler.lab.mock import Habits
from scheduler.lab.mock.pages import Pages
from scheduler.lab.mock.site import Site
from scheduler.lab.worlds import gamma_world

PAGES, HOSTS, BUDGET, SPREAD, SEED = 250, 12, 150, 2, 0
CYCLE = PAGES / BUDGET
WORLD = gamma_world(PAGES, 1 / CYCLE, SPREAD, hosts=HOSTS, seed=SEED)
MOCK = f"--pages {PAGES} --hosts {HOSTS} --mean-rate 1/{CYCLE}s --spread {SPREAD} --seed {SEED}"
RUN = f"--policy optimal --budget {BUDGET}/s --seed {SEED}"


def epoch(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def reported(done: Crawl) -> dict[str, list[float]]:
    """For each URL, the times of its `changed` events on the mock's clock."""
    origin = epoch(done.truth(0)["started"])
    times = defaultdict(list)
    for event in map(json.loads, done.recrawl("changes").splitlines()):
        if event["kind"] == "changed":
            times[event["url"]].append(epoch(event["time"]) - origin)
    return times


def sightings(done: Crawl, pages: Collection[int]) -> list[tuple[int, float, int, int]]:
    """Each request for a page after its first: the page, the time, the old version and the new."""
    changes, asked = WORLD.changes(0, done.end), defaultdict(list)
    for row in done.log:
        asked[row["url"]].append(float(row["elapsed_s"]))
    rows = []
    for page in pages:
        times = asked[done.urls[page]]
        versions = np.searchsorted(np.sort(changes.time[changes.page == page]), times).tolist()
        rows += [(page, t, *pair) for t, pair in zip(times[1:], pairwise(versions), strict=True)]
    return [row for row in rows if row[1] < done.end - CYCLE]


def found(done: Crawl, edits: list[tuple[int, float, int, int]]) -> int:
    """An event is stamped with the reply that showed the edit, or with a prompt recheck of it."""
    events = reported(done)
    return sum(
        any(-0.01 <= at - seen <= CYCLE / 4 for at in events[done.urls[page]])
        for page, seen, _, _ in edits
    )


def one_digit(page: int, old: int, new: int, html: Pages) -> bool:
    before, after = (html.render(page, v, noisy=False, variant=None) for v in (old, new))
    return len(before) == len(after) and sum(map(int.__ne__, before, after)) == 1


def noise() -> bool:
    with crawl(MOCK, RUN, 46 * CYCLE) as done:
        clean = done.truth(done.start + 20 * CYCLE, done.start + 45 * CYCLE)["freshness"]
    with crawl(f"{MOCK} --noise 0.5", RUN, 46 * CYCLE) as done:
        noisy = done.truth(done.start + 20 * CYCLE, done.start + 45 * CYCLE)["freshness"]
        rows = sightings(done, Site(WORLD, Habits(noise=0.5), SEED).noisy_pages)
        html = Pages(SEED, 1)
        edits = [row for row in rows if one_digit(row[0], row[2], row[3], html)]
        hits = found(done, edits)
        moved = {(page, round(seen / CYCLE)) for page, seen, old, new in rows if new > old}
        quiet = [
            row
            for row in rows
            if not any((row[0], round(row[1] / CYCLE) + k) in moved for k in (-1, 0, 1))
        ]
        print(f"False alarms: {found(done, quiet)} in {len(quiet)} visits to unchanged noisy pages")
    return judge(
        f"True freshness {noisy:.4f} with noise, {clean:.4f} without (within 0.01)",
        abs(noisy - clean) <= 0.01,
    ) & judge(
        f"{hits} of {len(edits)} one-digit edits on noisy pages reported", 0 < hits == len(edits)
    )


def stuck() -> bool:
    hosts = Site(WORLD, Habits(stuck_etag=1 / 3), SEED).stuck_hosts
    pages = [page for page in range(PAGES) if WORLD.host[page] in hosts]
    flags = f"{MOCK} --validators etag --stuck-etag {1 / 3}"
    with crawl(flags, RUN, 40 * CYCLE) as done:
        measured = json.loads(done.recrawl("status --json"))["freshness"]
        true = done.truth(done.start)["freshness"]
        events, changes = reported(done), WORLD.changes(done.start + CYCLE, done.end - 12 * CYCLE)
        # By the longest interval, each page has had a visit since its last edit in that window.
        missed = [
            page
            for page in pages
            if max(events[done.urls[page]], default=0)
            < changes.time[changes.page == page].max(initial=0)
        ]
    edited = len(set(changes.page.tolist()) & set(pages))
    return judge(
        f"Measured {measured['low']:.3f} to {measured['high']:.3f}, true {true:.3f}",
        measured["low"] <= true <= measured["high"],
    ) & judge(
        f"Edits found on {edited - len(missed)} of {edited} edited pages of stuck hosts", not missed
    )


def main() -> bool:
    checks = {"noise": noise, "stuck": stuck}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=checks)
    only = parser.parse_args().only
    results = [check() for name, check in checks.items() if only in (None, name)]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
