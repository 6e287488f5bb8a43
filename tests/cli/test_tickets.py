import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from scheduler.actions.tickets.answers import parse_answers, read_answers
from scheduler.errors import InputError
from tests.command import COMMAND
from tests.unserved import NOWHERE

URLS = [f"{NOWHERE}/{number}" for number in range(3)]


def test_tickets_go_out_and_answers_come_in_as_they_are_written(cli):
    cli("add", *URLS)
    tickets = cli("next", "--count", 2, "--budget", "10/day", "--host-delay", "3s").rows
    assert [list(one) for one in tickets] == [
        ["ticket", "url", "not_before", "headers", "expires"]
    ] * 2
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "record", "--json"], text=True, **pipes) as record:
        print(json.dumps(tickets[0] | {"status": 200, "hash": 7}), file=record.stdin, flush=True)
        assert json.loads(record.stdout.readline())["verdict"] == "first"
        out, err = record.communicate("{7\n" + json.dumps(tickets[1] | {"status": 410}))
    assert (record.returncode, json.loads(out)["verdict"]) == (2, "gone")
    assert "line 2: not a whole JSON object" in err
    assert cli("status", "--json").json["budget_per_day"] == 10


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("time", [1.8e9, "1800000000", 18 * 10**17, "2027-01-15T09:00:00+01:00"])
def test_answers_may_be_saved_and_spelt_in_many_ways(encoding, time):
    line = {"Ticket": "0" * 24, "status": "200", "hash": "é", "time": time, "headers": [["a", "b"]]}
    text = f"\r\n {json.dumps(line, ensure_ascii=False)}\r\n \r\n"
    Path("answers").write_bytes(text.encode(encoding))
    clean = {"ticket": "0" * 24, "status": 200, "hash": "é", "time": 1.8e9, "headers": {"a": "b"}}
    assert list(read_answers("answers")) == [(parse_answers([clean], files=False), [])]


ANSWERS = [{"ticket": digit * 24, "status": 200, "hash": "é", "time": 1.8e9} for digit in "12"]
LINES = [json.dumps(answer, ensure_ascii=False) for answer in ANSWERS]


def read(path):
    batches = list(read_answers(path))
    assert not any(problems for _, problems in batches)
    return [answer for answers, _ in batches for answer in answers]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ANSWERS),
        json.dumps(ANSWERS, indent=2),
        "\n".join(json.dumps(answer, indent=2) for answer in ANSWERS),  # as jq prints them
        "\r".join(["# Monday", *LINES, ""]),
        "".join(f"\ufeff{line}\r\n" for line in LINES).replace("time", "fetched_at"),
    ],
)
def test_answers_may_be_laid_out_in_many_ways_in_a_file_or_a_pipe(text, monkeypatch):
    Path("answers").write_bytes(text.encode())
    reading, writing = os.pipe()
    os.write(writing, text.encode())
    os.close(writing)
    with os.fdopen(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        assert read("answers") == read("-") == parse_answers(ANSWERS, files=False)


def test_a_line_may_hold_a_large_body_and_a_longer_one_loses_no_earlier_answer(monkeypatch):
    large = ANSWERS[1] | {"body": "x" * 2_000_000}
    Path("answers").write_text(f"{json.dumps(ANSWERS[0])}\n{json.dumps(large)}\n")
    assert [len(answer.row.body or b"") for answer in read("answers")] == [0, 2_000_000]
    monkeypatch.setattr("scheduler.actions.tickets.answers._LONGEST_LINE", 1000)
    batches = read_answers("answers")
    assert next(batches) == (parse_answers(ANSWERS[:1], files=False), [])
    with pytest.raises(InputError, match="line 2: longer than"):
        next(batches)


def test_the_commands_that_read_know_of_tickets_hashes_and_logs(cli):
    rows = [f"{URLS[0]},2025-03-0{day},{day // 3}" for day in range(1, 5)]
    Path("log.csv").write_text("\n".join(["url,time,hash", *rows]))
    cli("import", "log.csv")
    assert cli("status", "--json").json["open_tickets"] is None
    (ticket,) = cli("next", "--count", 1, "--probe-share", 0).rows
    why = cli("explain", URLS[0], "--json").json["why"]
    assert "log, with 1 change in 3 revisits" in why and f"expires at {ticket['expires']}" in why
    assert "tickets    1 open" in cli("status").out

    Path("answers").write_text(json.dumps(ticket | {"status": 200, "hash": "1"}))
    assert cli("record", "answers").out == "Read 1 answer: 1 unchanged.\n"
    assert cli("status").out.startswith("On tickets: 1 page")
    why = cli("explain", URLS[0], "--json").json["why"]
    assert "`recrawl next`" in why and "`recrawl run`" not in why
    assert "only its hash" in cli("show", URLS[0], status=2).err


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"ticket": None}, "no ticket"),
        ({"status": "OK"}, "status"),
        ({"hash": ""}, "needs a hash or a body"),
        ({"time": "teatime"}, "time"),
        ({"headers": "ETag: 1"}, "headers"),
        ({"body_file": "missing"}, "no such file"),
        ({"body_base64": "?"}, "not base64"),
        ({"body": "a", "body_file": "b"}, "give one"),
    ],
)
def test_a_bad_answer_names_its_cause(wrong, cause):
    with pytest.raises(InputError, match=f"answer 1: .*{cause}"):
        parse_answers([{"ticket": "a", "status": 200, "hash": "b"} | wrong], files=True)
