import gzip
from pathlib import Path

import pytest

from scheduler.errors import InputError
from scheduler.lab.traces import read_trace


def read(content):
    Path("trace.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_trace("trace.csv")


def changes(trace):
    return [(int(page), time) for page, time in zip(*trace.changes(-1, 1e9), strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        "page,time\na,0\na,90.5\nb,30\nc,\n",
        "page,time\nc,\nb,30\na,90.5\na,0\nb,30\n",
        gzip.compress(b"page,time\na,0\na,90.5\nb,30\nc\n", mtime=0),
        "My trace\r\n\r\nTime;Page\r\n0;a\r\n90,5;a\r\n30;b\r\n;c\r\n".encode("utf-16"),
        "page,time\na,1700000000\na,1700000090.5\nb,1700000030\nc,\n",
        "page,time\na,2024-01-01T00:00:00Z\na,2024-01-01T01:01:30.5+01:00\n"
        "b,2024-01-01 00:00:30\nc,\n",
    ],
)
def test_every_spelling_gives_the_same_trace(content):
    trace = read(content)
    assert (trace.pages, trace.hosts, trace.end) == (3, 1, 90.5)
    assert changes(trace) == [(0, 0), (1, 30), (0, 90.5)]


def test_hosts_come_from_the_column_or_else_the_url():
    trace = read(
        "page,time,host,weight\nhttp://a.org/1,5,,2\nhttp://b.org/1,,,\nx,6,A.org,\nx,7,,0.5\n"
    )
    assert trace.host.tolist() == [0, 1, 0]
    assert trace.weight.tolist() == [2, 1, 0.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("page,time\na,1\nb,-5\n", "line 3: time '-5' is negative"),
        ("page,time\na,NaN\n", "line 2: time 'NaN'"),
        ("page,time\na,inf\n", "line 2: time 'inf'"),
        ("page,time\na,soon\n", "line 2: time 'soon'"),
        ("page,time\na,1700000000000\n", "line 2: .* too large"),
        ("page,when\na,1\n", "line 1: no column is named time"),
        ("page,time\n,1\n", "line 2: page is empty"),
        ("page,time\na,1\na,2024-01-01\n", "line 3 has a date and line 2 has seconds"),
        ("page,time,host\na,1,x\na,2,y\n", "line 3: page 'a' has a second host"),
        ("page,time,weight\na,1,1\na,2,3\n", "line 3: page 'a' has a second weight"),
        ("page,time\na,1\nb,2\nTotal,3\n", "line 4: .* row of sums"),
        ("page,time\n", "has no rows"),
    ],
)
def test_a_malformed_trace_is_refused_with_the_line_and_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_real_trace(shared):
    trace = read_trace(shared / "traces" / "peps.csv.gz")
    assert (trace.pages, len(changes(trace))) == (651, 1017)


ISO = "page,time\nPrice list,2025-03-02 09:30\nb,2025-04-03 07:05\nPrice list,2025-03-14 11:45\n"


@pytest.mark.parametrize(
    "dates",
    [
        ("02/03/2025", "03/04/2025", "14/03/2025"),
        ("3/2/2025", "4/3/2025", "3/14/2025"),
        ("3/2/25", "4/3/25", "3/14/25"),
        ("02-03-2025", "03-04-2025", "14-03-2025"),
    ],
)
def test_one_row_anywhere_settles_the_order_of_all_dates(dates):
    text = ISO
    for iso, date in zip(("2025-03-02", "2025-04-03", "2025-03-14"), dates, strict=True):
        text = text.replace(iso, date)
    header, first, rest = text.split("\n", 2)
    assert changes(read("\n".join([header, *[first] * 2500, rest]))) == changes(read(ISO))


@pytest.mark.parametrize("name", ["Price\u00a0list", "\u00a0Price list\u00a0", "Price\u202flist"])
def test_a_no_break_space_makes_no_second_page(name):
    assert changes(read(ISO.replace("Price list", name, 1))) == changes(read(ISO))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("page,time\na,01/02/2025\na,03/04/2025\n", "line 2: .* the day or the month first"),
        ("page,time\na,01/02/25\na,14/03/25\n", "line 2: .* the day or the month first"),
        ("page,time\na,1/2/2025\na,14/3/2025\na,3/14/2025\n", "line 3 has the day .* 4 the month"),
        ("page,time\na,45718.3958333333\nb,45721.63\n", "serial dates"),
        ("page;time\na;45718\nb;45721\n", "serial dates"),
        ("url,fetched_at\na,1\na,2\n", "visits and not changes"),
        ("url,time,changed\na,1,maybe\n", "line 2: changed 'maybe' is unclear"),
    ],
)
def test_what_has_two_readings_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_seconds_that_look_like_serial_dates_can_be_named_so():
    assert changes(read("page,time_seconds\na,45718\nb,45721\n")) == [(0, 45718), (1, 45721)]


@pytest.mark.parametrize(
    "log",
    [
        "url,time,hash\na,30,y\na,0,x\na,10,x\na,20,\nb,5,x\nb,50,x\na,40,x\n",
        'url,fetched_at,ETag\na,0,"x"\na,30,"y"\na,35,"y"\na,40,"x"\nb,5,"z"\n',
        "url,time,changed\na,0,\na,10,0\na,30,TRUE\na,40,yes\nb,5,false\n",
    ],
)
def test_the_rows_of_a_crawl_log_are_visits(log, caplog):
    trace = read(log)
    assert (trace.pages, changes(trace)) == (2, [(0, 30), (0, 40)])
    assert "read as a crawl log" in caplog.text


def test_columns_that_are_not_used_are_named_once(caplog):
    read("page,Wieght,time,,note\na,2,1,,x\nb,3,2,,y\n")
    (warning,) = caplog.messages
    assert warning.startswith("trace.csv: the columns 'Wieght', 'note' are not used")
