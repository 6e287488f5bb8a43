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
