import gzip
import io
from pathlib import Path

import pytest

from scheduler.errors import InputError
from scheduler.inputs.cells import parse_date
from scheduler.inputs.tables import open_table
from scheduler.inputs.text_files import read_text

CLEAN = "page,change_rate_per_day\ncafé,0.5\nb,1250.25\n"
RATES = [("café", 0.5), ("b", 1250.25)]


def rates(content):
    Path("r.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    with open_table("r.csv", ("page", "change_rate_per_day")) as table:
        return [(page, table.number(rate, line, "rate")) for line, (page, rate) in table]


SPELLINGS = {
    **{
        name: CLEAN.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")
    },
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "title": "Rates, by page\n\nsep=,\n" + CLEAN,
    "comments": "# page,change_rate_per_day\n" + CLEAN.replace("\nb", "\n# b,3\n,,\n\nb"),
    "numpy": "# " + CLEAN,
    "german": "Page;Change rate per day\ncafé;0,5\nb;1.250,25\n",
    "french": "PAGE;change-rate-per-day;\ncafé;0,5;\nb;1 250,25;\n",
    "quoted": '"page", "changeRatePerDay"\n"café","0.5"\n"b","1,250.25"',
    "more columns": 'note,change_rate_per_day,page\n"two\nlines",5e-1,café\n5" disk,1250.25,b\n',
    "joined": CLEAN.replace("\nb", "\n\ufeffpage,change_rate_per_day\nb") + "\x1a",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_rows(name):
    assert rates(SPELLINGS[name]) == RATES


def test_a_windows_letter_far_down_the_file():
    assert rates(b"page,change_rate_per_day\n" + b"abcdefgh,1\n" * 7000 + b"\xe9,2")[-1] == ("é", 2)


def test_a_legacy_encoding_of_another_script_is_detected():
    names = ["Главная страница", "Новости компании", "Условия доставки и оплаты", "Контакты"]
    text = "page,change_rate_per_day\n" + "".join(f"{name},1\n" for name in names)
    assert [page for page, _ in rates(text.encode("cp1251"))] == names


def test_other_rows_settle_an_ambiguous_number():
    assert rates("page;change_rate_per_day\na;1,234\nb;0,5")[0] == ("a", 1.234)
    assert rates("page;change_rate_per_day\na;1.234\nb;0,5")[0] == ("a", 1234)
    assert rates("page,change_rate_per_day\na,1.234")[0] == ("a", 1.234)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\n#\nc,-1", "line 6: rate '-1' is negative"),
        (CLEAN + "c,NaN", "line 4: rate 'NaN' is not a number"),
        (CLEAN + "c,1e999", "line 4: rate '1e999' is too large"),
        (CLEAN + "c", "line 4: rate is empty"),
        (CLEAN + "c,0,5", "line 4: 3 cells, but the header has 2"),
        (CLEAN + "Total,1250.75\n", "line 4: 'Total' looks like a row of sums"),
        ("page;change_rate_per_day\na;1,234", "line 2: .* decimal or a thousands mark"),
        ("page,speed\na,1", "line 1: no column is named change_rate_per_day"),
        ("page,page,change_rate_per_day\n", "two columns are named page"),
        ("a,1\nb,2", "line 1: no header"),
        ("", "is empty"),
        (CLEAN + '"c,1\nd,2', 'line 4: a cell opens with " and never closes'),
        (b"PK\x03\x04", "spreadsheet"),
        (b"\x89PNG\0\0\0", "not text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut-off gzip"),
        (gzip.compress(b"a" * 3_000_000, mtime=0), "line 1: longer than 1,000,000"),
    ],
    ids=lambda value: ascii(value[-20:]),
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        rates(content)


@pytest.mark.parametrize(
    "text",
    [
        *(
            "2024-03-14T15:30:00Z",
            "2024-03-14 16:30+01:00",
            "2024/3/14 15:30 UTC",
            "20240314T153000",
        ),
        *("14.03.2024 15:30", "3/14/2024 3:30:00 PM", "Thu, 14 Mar 2024 15:30:00 GMT"),
        *("14 March 2024 3:30 pm", "Mar 14, 2024 11:30 EDT", "Thu Mar 14 2024 16:30:00 GMT+0100"),
        *("1710430200", "1.7104302e9", "1 710 430 200"),
    ],
)
def test_times(text):
    Path("t.tsv").write_text(f"page\tTime (s)\na\t{text}")
    with open_table("t.tsv", ("page", "time"), optional=("host",)) as table:
        ((line, (_, time, host)),) = table
        assert table.time(time, line, "time") == 1710430200
        assert host == ""


def test_a_date_with_two_readings_is_refused():
    with pytest.raises(ValueError, match="day or the month"):
        parse_date("01/02/2024")


@pytest.mark.parametrize("text", ["March 2024", "2024-03", "14 March", "14 Mar 2024 15:30 IST"])
def test_no_part_of_a_date_is_made_up(text):
    with pytest.raises(ValueError, match="like 2025-01-31"):
        parse_date(text)


def test_standard_input(monkeypatch):
    data = gzip.compress("a = 'é'\r\n".encode("utf-16"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert read_text("-") == "a = 'é'\n"


@pytest.mark.parametrize(("name", "message"), [("nope.csv", "no such file"), (".", "is a folder")])
def test_a_name_that_is_no_file(name, message):
    with pytest.raises(InputError, match=message):
        read_text(name)
