"""Over real HTTP, does optimal cope with noisy pages, and with hosts whose ETag is stuck?"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime
from itertools import pairwise

import numpy as np

from benchmarks.mock_crawl import Crawl, crawl, judge, run_checks
from scheduler.lab.mock import Habits
from scheduler.lab.mock.pages import PageWriter
from scheduler.lab.mock.site import MockSite
from scheduler.lab.worlds import gamma_world

PAGES, HOSTS, BUDGET, SPREAD, SEED = 200, 12, 80, 2, 0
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


def one_digit(page: int, old: int, new: int, html: PageWriter) -> bool:
    before, after = (html.render(page, v, noisy=False, variant=None) for v in (old, new))
    return len(before) == len(after) and sum(map(int.__ne__, before, after)) == 1


def scored(name: str, done: Crawl) -> float:
    truth = done.truth(done.start + 20 * CYCLE, done.start + 45 * CYCLE)
    rechecks = json.loads(done.recrawl("status --json"))["requests"]["other"]
    print(f"{name}: pace {truth['requests'] / 25 / PAGES:.1%}, {rechecks} other requests in all")
    return truth["freshness"]


def noise() -> bool:
    with crawl(MOCK, RUN, 46 * CYCLE) as done:
        clean = scored("clean", done)
    with crawl(f"{MOCK} --noise 0.5", RUN, 46 * CYCLE) as done:
        noisy = scored("noisy", done)
        rows = sightings(done, MockSite(WORLD, Habits(noise=0.5), SEED).noisy_pages)
        events = reported(done)

    # Only an edit that stands alone for a while can be told apart from the next one.
    html, changes, hits = PageWriter(SEED, 1), WORLD.changes(0, done.end), []
    for page, seen, old, new in rows:
        until = changes.time[(changes.page == page) & (changes.time > seen)].min(initial=done.end)
        if until > seen + CYCLE and one_digit(page, old, new, html):
            hits.append(any(seen - 0.01 <= at <= until for at in events[done.urls[page]]))
    real = Counter(page for page, _, old, new in rows if new > old)
    surplus = sum(
        max(0, sum(at < done.end - CYCLE for at in events[done.urls[page]]) - real[page])
        for page in {row[0] for row in rows}
    )
    print(f"Events beyond the real changes: {surplus} in {len(rows)} requests for noisy pages")
    return judge(
        f"True freshness {noisy:.4f} with noise, {clean:.4f} without (within 0.01)",
        abs(noisy - clean) <= 0.01,
    ) & judge(
        f"{sum(hits)} of {len(hits)} lone one-digit edits on noisy pages reported",
        bool(hits) and all(hits),
    )


def stuck() -> bool:
    hosts = MockSite(WORLD, Habits(stuck_etag=1 / 3), SEED).stuck_hosts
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


if __name__ == "__main__":
    run_checks(__doc__, {"noise": noise, "stuck": stuck})
