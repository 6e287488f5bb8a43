import bz2
import gzip
import json
import logging
import lzma
import random
import time
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import select

from benchmarks.log_accuracy import figures, make_world
from scheduler import Crawler, InputError
from scheduler.inputs import crawl_log
from scheduler.inputs.text_files import zstd
from scheduler.live.schedule import replan_loop
from scheduler.units import DAY
from store import schema
from store.database import open_database
from store.logs import fetches, hash_mark, last_hashes, table
from store.logs.evidence import with_logged
from store.run.evidence import StoredEvidence, load_evidence
from store.transfer import back_up
from tests.site import Site, html, running, until

START = 1_700_000_000
A, B = "https://a.test/1", "https://b.test/2"


@pytest.fixture(autouse=True)
def _logging_as_it_was(monkeypatch):
    log = logging.getLogger("recrawl")
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(log, name, getattr(log, name))


def write(rows, name="log.csv", header="url,time,hash"):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return name


def daily(urls, days=range(30), start=START, day=DAY):
    """Every other page changes at each second fetch, and the rest never."""
    return [
        (url, start + number * day, f"v{number // 2 * (place % 2 == 0)}")
        for number in days
        for place, url in enumerate(urls)
    ]


def dump(db):
    with db.read() as connection:
        return {
            name: connection.execute(select(each).order_by(*each.primary_key)).all()
            for name, each in schema.metadata.tables.items()
        }


def history(db):
    """For each URL, its evidence as (day, gap in days, changed)."""
    stored = dump(db)
    urls = {page.id: page.url for page in stored["pages"]}
    rows = with_logged(db, load_evidence(db, 0), [host.id for host in stored["hosts"]], 1000)
    found = {}
    for page, moment, gap, changed in zip(*(column.tolist() for column in rows[:4]), strict=True):
        found.setdefault(urls[page], []).append(((moment - START) / DAY, gap / DAY, changed))
    return found


@pytest.fixture
def imported(cli):
    def run(*logs):
        counts = cli("import", *logs, "--json")
        with open_database("recrawl.db", create=False) as db:
            return counts, history(db)

    return run


def test_an_import_teaches_rates_spends_nothing_and_is_not_repeated(cli, db, target):
    log = write(daily([A, B]))
    counts = cli("import", log, "--db", target, "--json").json
    assert counts == {"imported": 60, "known": 0, "rejected": 0, "added": 2}
    busy, quiet = cli("pages", "--db", target, "--json").rows
    assert busy["state"] == quiet["state"] == "new"
    assert 0.4 < busy["change_rate_per_day"] < 0.9
    assert quiet["change_rate_per_day"] < 1 / 29
    before = dump(db)
    assert not any(before[name] for name in ("events", "periods", "accounts", "visits"))
    assert [host.requests for host in before["hosts"]] == [0, 0]

    assert "Imported 0 rows (60 known, 0 rejected)" in cli("import", log, "--db", target).out
    assert dump(db) == before
    back_up(db, Path("backup.db"))
    with open_database("backup.db", create=False) as backup:
        assert history(backup) == history(db) != {}


def test_logs_may_overlap_and_come_in_any_order(cli, db, target, imported, monkeypatch):
    _, whole = imported(write(daily([A, B])))
    assert whole[A][:3] == [(1, 1, False), (2, 1, True), (3, 1, False)]
    monkeypatch.setattr(crawl_log, "_BATCH_ROWS", 7)
    for days, new in ((range(10, 20), 20), (range(15, 30), 20), (range(12), 20), (range(30), 0)):
        rows = daily([A, B], days)
        random.Random(1).shuffle(rows)
        assert cli("import", write(rows), "--db", target, "--json").json["imported"] == new
    assert history(db) == whole
    assert cli("plan", "--db", target, "--json").json == cli("plan", "--json").json


@pytest.mark.parametrize(("step", "survives"), [("_merge", 1), ("store_figures", 0)])
def test_the_same_command_finishes_what_was_cut_short(cli, monkeypatch, step, survives):
    log, real, calls = write(daily([A, B])), getattr(table, step), []
    cli("import", log, "--db", "whole.db")

    def dies(*arguments, **named):
        calls.append(step)
        if len(calls) > survives:
            raise OSError("killed")
        return real(*arguments, **named)

    with monkeypatch.context() as patch:
        patch.setattr(table, "_PAGES_AT_ONCE", 1)
        patch.setattr(table, step, dies)
        cli("import", log, status=1)
    assert cli("import", log, "--json").json["imported"] == 30 * survives
    assert cli("plan", "--json").json == cli("plan", "--db", "whole.db", "--json").json


def test_only_the_latest_fetches_of_a_page_are_kept(imported, monkeypatch):
    monkeypatch.setattr(fetches, "KEPT_FETCHES", 5)
    for new in (5, 0):
        counts, found = imported(write(daily([A])))
        assert (counts.json["imported"], [row[0] for row in found[A]]) == (new, [26, 27, 28, 29])


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("hash", ["200,AB", "200,ab", "200,cd", "200,ab"], {1: False, 2: True, 3: True}),
        ("hash", ["200,a", "500,error", ",", "200 OK,a"], {3: False}),
        ("hash", ["200,a", "304,empty", "200,a", "200,", "200,b"], {1: False, 2: False, 4: True}),
        ("hash", ["304,", "200,a", "404,x", "2.0E+02,b", "200.0,b"], {4: False}),
        ("etag", ['200,"""x"""', '200,W/"x-gzip"', "200,y"], {1: False, 2: True}),
        ("changed", ["200,", "200,TRUE", "0,0", "200,no", "200,1"], {1: True, 3: False, 4: True}),
        ("hash,etag", ["200,a,x", "200,a,y", "200,,y", "200,,z"], {1: False, 3: True}),
    ],
)
def test_what_counts_as_a_change(imported, column, cells, expected):
    rows = [(A, START + day * DAY, text) for day, text in enumerate(cells)]
    _, found = imported(write(rows, header=f"url,time,status,{column}"))
    assert {day: changed for day, _, changed in found[A]} == expected


def test_a_gap_runs_from_the_last_fetch_that_brought_the_page(imported):
    rows = [(A, START + day * DAY, *cells) for day, cells in enumerate(["2a", "5x", "2b"])]
    rows = [(url, moment, f"{status}00", digest) for url, moment, status, digest in rows]
    assert imported(write(rows, header="url,time,status,hash"))[1] == {A: [(2, 2, True)]}


JSON = (
    f'{{"url": "{A}", "time": {START}, "hash": "a"}}\n'
    f'{{"URL": "{A}#top", "fetchedAt": "2023-11-15T22:13:20Z", "Hash": "b", "size": [3]}}\n'
)
CSV = f"url,time,hash\n{A},{START},a\n{A},{START + DAY:.0f},b\n"


def with_times(first, second):
    return f'url,fetched_at,hash\n{A},"{first}",a\n{A},"{second}",b\n'.encode()


@pytest.mark.parametrize(
    "saved",
    [
        JSON.encode(),
        JSON.encode("utf-16"),
        json.dumps([json.loads(line) for line in JSON.splitlines()], indent=2).encode(),
        ("[\n" + JSON.replace("}\n", "},\n", 1) + "]").encode(),
        *(packing.compress(CSV.encode()) for packing in (gzip, bz2, lzma, zstd)),
        ("\ufeffOur crawl\r\n\r\n" + CSV.replace(",", ";").replace("\n", "\r\n")).encode(),
        f"Date,Time,URL,MD5\n14.11.2023,22:13:20,{A},a\n15.11.2023,22:13:20,{A},b\n".encode(),
        f"url,time,fetched_at,hash\n{A},0.2,{START},a\n{A},0.3,{START + DAY},b\n".encode(),
        with_times(START * 1000, int(START + DAY) * 10**9),
        with_times("20231114221320", "20231115221320000"),
        with_times("Tue, 14 Nov 2023 22:13:20 GMT", "15/Nov/2023:23:43:20 +0130"),
        with_times("11/14/2023 10:13:20 PM", "2023-11-15 23:13:20,000+01:00"),
    ],
    ids=lambda saved: repr(saved[-24:]),
)
def test_logs_as_people_save_them(imported, saved):
    Path("log").write_bytes(saved)
    counts, found = imported("log")
    assert (counts.json["rejected"], found) == (0, {A: [(1, 1, True)]})


def test_bad_rows_are_named_and_the_rest_is_taken(imported):
    bad = {
        "nonsense,1700000000,200,": "url 'nonsense' is not a URL",
        f"{A},yesterday,200,": "'yesterday' is not a number",
        f"{A},,200,": "the time is missing",
        f"{A},12,200,": "before 1991",
        f"{A},2999-01-01,200,": "in the future",
        f"{A},1.7E+12,200,": "a spreadsheet has rounded",
        f"{A},01/02/2024,200,": "the day or the month first",
        f"{A},{START},fine,": "status is 'fine'",
        f"{A},{START},200,perhaps": "changed is 'perhaps'",
        f"{A},{START},200,1,2": "5 cells",
    }
    good = [(B, START, 200, ""), (B, START + DAY, 200, "yes")]
    counts, found = imported(write([*zip(bad), *good], header="url,time,status,changed"))
    assert (counts.json["rejected"], found) == (len(bad), {B: [(1, 1, True)]})
    for line, (said, cause) in enumerate(
        zip(counts.err.splitlines(), bad.values(), strict=True), 2
    ):
        assert f"log.csv, line {line}: " in said
        assert cause in said


def test_a_cut_off_json_line_is_named(imported):
    Path("log").write_text(f'{JSON}[1]\n{{"url": "{A}", "ti')
    counts, found = imported("log")
    assert [line.split(": ")[0] for line in counts.err.splitlines()] == [
        "log, line 3",
        "log, line 4",
    ]
    assert found == {A: [(1, 1, True)]}


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"", "is empty"),
        (b"url,time,hash\n", "has no rows"),
        (f"url,hash\n{A},a\n".encode(), "no column is named fetched_at"),
        (f"url,time\n{A},{START}\n".encode(), "needs a column named hash, etag or changed"),
        (json.dumps({"url": A, "time": START}).encode(), "needs a column named hash"),
        (b'{"url": "a.test",}', "line 1: not a whole JSON object"),
        (lzma.compress(CSV.encode())[:-9], "cut-off xz"),
        (b"url,time,hash\n" + b"junk\n" * 10_001, "over 10,000 rows are bad"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_log_stores_nothing(cli, saved, cause):
    Path("log").write_bytes(saved)
    assert cause in cli("import", "log", status=2).err
    assert not Path("recrawl.db").exists()


def test_pages_that_are_gone_or_were_removed_are_not_tracked(cli):
    gone, kept = "https://a.test/gone", "https://a.test/kept"
    cli("add", B)
    cli("add", kept, "--weight", 3)
    cli("remove", B, "--announce")
    events = cli("changes", "--json").rows
    rows = [(*row, 200) for row in daily([A, B, gone, kept], range(3))]
    log = write([*rows, (gone, START + 4 * DAY, "", 404)], header="url,time,hash,status")
    assert cli("import", log, "--json").json["added"] == 1
    assert {row["url"]: row["weight"] for row in cli("pages", "--json").rows} == {A: 1, kept: 3}
    assert cli("plan", "--json").json["log"]["pages"] == 2
    assert cli("changes", "--json").rows == events


def test_the_last_hash_outlasts_304s_and_failures(imported):
    rows = [(A, START, "AB", 200), (A, START + 1, "", 304), (A, START + 2, "x", 500)]
    imported(write([*rows, (B, START, "", 404)], header="url,time,hash,status"))
    with open_database("recrawl.db", create=False) as db:
        ids = {page.url: page.id for page in dump(db)["pages"]}
        assert last_hashes(db, ids.values()) == {ids[A]: (START + 1, hash_mark("ab"))}


@pytest.mark.parametrize(
    ("own_days", "expected"),
    [
        ([-3, -2, 40, 41], [-2, *range(1, 30), 41]),
        ([40, 41], [*range(1, 30), 41]),
        ([27.5, 28, 28.5, 29, 29.5], [*range(1, 28), 28, 28.5, 29, 29.5]),
    ],
)
def test_a_time_that_both_watched_counts_once(imported, own_days, expected):
    imported(write(daily([A])))
    times, nan = START + np.array(own_days) * DAY, np.full(len(own_days) - 1, np.nan)
    own = StoredEvidence(np.ones(len(nan), int), times[1:], np.diff(times), nan > 0, nan, nan)
    with open_database("recrawl.db", create=False) as db:
        assert ((with_logged(db, own, [1], 1000).time - START) / DAY).tolist() == expected


def test_plan_weighs_the_logs_schedule(cli):
    rows = [*daily([A, B]), *(("https://a.test/clock", START + n * DAY, n) for n in range(30))]
    cli("import", write(rows))
    plan = cli("plan", "--json").json
    assert plan["budget_per_day"] == plan["log"]["budget_per_day"] == pytest.approx(3)
    assert plan["log"]["pages_always_changed"] == 1
    assert [page["rate_is_guess"] for page in plan["pages"] if page["page"] == A] == [False]
    assert cli("plan", "--budget", "9/day", "--json").json["log"] == plan["log"]
    assert "from 2023-11-14 to 2023-12-13, spends 3/day on 3 pages" in cli("plan").out


def test_a_log_of_first_fetches_only_adds_pages(cli):
    assert cli("import", write(daily([A, B], [0])), "--json").json["added"] == 2
    assert "no rates yet" in cli("plan", status=2).err


@pytest.mark.parametrize(("value", "warned"), [("", True), ("a", False)])
def test_a_log_whose_telling_column_is_empty_gets_a_warning(cli, value, warned):
    Path("log.csv").write_text(f"url,time,hash\n{A},{START},\n{A},{START + DAY},{value}\n")
    assert ("teach no rates" in cli("import", "log.csv").err) is warned


def test_plans_figures_hold_against_the_truth():
    found = figures(make_world(400, 1, 2), "nutch", "purely-random", 15)
    assert found.budget == pytest.approx(1, abs=0.06)
    assert found.said == pytest.approx(found.true, abs=0.015)
    assert found.could == pytest.approx(found.then, abs=0.02)
    assert found.then > found.true + 0.03


@pytest.mark.parametrize("during", [False, True])
async def test_a_run_takes_first_copies_and_goes_by_the_log(target, during, monkeypatch):
    monkeypatch.setattr(replan_loop, "_SAVE_EVERY", 0)

    async def rates_differ():
        rates = [page["change_rate_per_day"] async for page in crawler.pages(sort="url")]
        planned = [page["interval_s"] async for page in crawler.pages(sort="url")]
        if len(rates) == 10 and None not in rates + planned:
            return min(rates[::2]) > 3 * max(rates[1::2]) and max(planned[::2]) < min(planned[1::2])

    async def feed():
        return [change.kind async for change in crawler.changes()]

    async def has_all_copies():
        return len(await feed()) == 10

    options = {"host_delay": 0, "probe_share": 0, "keep_visits": 1, "find_sitemaps": "off"}
    async with (
        Site({f"/{n}": html(f"Page {n}") for n in range(10)}) as site,
        Crawler(target, **options) as crawler,
    ):
        log = write(daily(site.urls(), start=int(time.time() - 60 * DAY)))
        await (crawler.add(site.urls()) if during else crawler.import_log(log))
        async with running(crawler):
            await until(has_all_copies)
            if during:
                assert (await crawler.import_log(Path(log))).imported == 300
            await until(rates_differ)
        assert await feed() == ["added"] * 10
        assert len(site.log) == 11  # with robots.txt

        # Neither retention nor a restart makes it forget.
        await crawler.check(all=True)
        await crawler.run(once=True)
        assert await rates_differ()
        with pytest.raises(InputError, match="no such file"):
            await crawler.import_log("missing.csv")
