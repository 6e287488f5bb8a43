import csv
import io

import pytest

from scheduler.results.pages import count_pages, list_pages
from store.pages import remove_pages
from tests.story import START, A, B, C, html

CAFE = "https://a.test/caf%C3%A9_100%25"


def test_a_page_has_the_same_values_in_each_format(story, cli):
    story.add(A, weight=2.5)
    story.sees(A, html("a"))
    story.sees(A, html("b"))
    story.sees_no_change(A)
    story.plans(A, 3 / 86400, 3600.0, START + 3720)
    story.add(B)

    first, second = cli("pages", "--json").rows

    assert first == {
        "url": A,
        "state": "ok",
        "weight": 2.5,
        "change_rate_per_day": 3,
        "rate_is_guess": True,
        "visits": 3,
        "changes": 1,
        "next_visit": "2023-11-14T23:15:20.000Z",
        "last_visit": "2023-11-14T22:15:20.000Z",
        "last_change": "2023-11-14T22:14:20.000Z",
        "interval_s": 3600,
        "host": "a.test",
        "detail": None,
        "every_s": None,
        "tags": [],
    }
    assert (second["state"], second["change_rate_per_day"]) == ("new", None)
    assert list(csv.DictReader(io.StringIO(cli("pages", "--csv").out))) == [
        {key: "" if value in (None, []) else str(value) for key, value in page.items()}
        for page in (first, second)
    ]
    row = cli("pages").out.splitlines()[1].split()
    assert row[:5] + row[-2:] == ["ok", "2.5", "3", "1", "~3/day", "due", A]


def test_filters_and_orders(story, cli):
    story.add(A, B, C, CAFE, "https://a.test/removed")
    remove_pages(story.db, ["https://a.test/removed"])
    story.loses(B, "gone")
    story.loses(C, "failing")
    story.plans(A, 2.0, None, None)
    story.plans(C, 1.0, None, None)

    def urls(*flags):
        return [page["url"] for page in cli("pages", "--json", *flags).rows]

    assert urls() == [A, B, C, CAFE]
    assert urls("--state", "Gone,failing") == urls("--state=gone", "--state=failing") == [B, C]
    assert urls("--host", "B.test:8443") == urls("--host", C) == [C]
    assert urls("--host", "a.test", "--state", "new", "--reverse") == [CAFE, A]
    assert urls("--search", "TWO") == [B]
    assert urls("--search", "café") == urls("--search", "_") == urls("--search", "%") == [CAFE]
    assert urls("--sort", "rate") == [C, A, B, CAFE]
    assert urls("--sort", "rate", "--reverse", "--limit", "2") == [A, C]
    assert urls("--host", "other.test") == []
    assert count_pages(story.db, host="a.test") == 3
    assert [page["url"] for page in list_pages(story.db, limit=2, offset=1)] == [B, C]


def test_each_page_is_listed_once_while_a_run_reorders_them(story):
    urls = [f"https://a.test/{number}" for number in range(2100)]
    story.add(*urls)
    story.plans(urls[0], 1.0, None, None)
    story.plans(urls[-1], None, None, None)
    listed = list_pages(story.db, sort="rate")
    first = next(listed)
    story.plans(urls[0], None, None, None)
    story.plans(urls[-1], 0.5, None, None)
    assert [page["url"] for page in (first, *listed)] == urls


@pytest.mark.parametrize("text", ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_a_formula_stays_text_in_csv(local_story, cli, text):
    local_story.loses(A, "failing", text)
    (row,) = csv.DictReader(io.StringIO(cli("pages", "--csv").out))
    assert row["detail"] == "'" + text


def test_a_spreadsheet_that_splits_at_semicolons_finds_no_formula_in_a_url(local_story, cli):
    local_story.add("https://a.test/x;=1+1")
    _, cells = csv.reader(io.StringIO(cli("pages", "--csv").out), delimiter=";")
    assert not any(cell.startswith("=") for cell in cells)
