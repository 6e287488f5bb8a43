import json
import subprocess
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
        out, err = record.communicate("{\n" + json.dumps(tickets[1] | {"status": 410}))
    assert (record.returncode, json.loads(out)["verdict"]) == (2, "gone")
    assert "line 2: is not JSON" in err
    assert cli("status", "--json").json["budget_per_day"] == 10


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("time", [1.8e9, "1800000000", 1.8e12, "2027-01-15T09:00:00+01:00"])
def test_answers_may_be_saved_and_spelt_in_many_ways(encoding, time):
    line = {"Ticket": "0" * 24, "status": "200", "hash": "é", "time": time, "headers": [["a", "b"]]}
    text = f"\r\n {json.dumps(line, ensure_ascii=False)}\r\n \r\n"
    Path("answers").write_bytes(text.encode(encoding))
    clean = {"ticket": "0" * 24, "status": 200, "hash": "é", "time": 1.8e9, "headers": {"a": "b"}}
    assert list(read_answers("answers")) == [(parse_answers([clean], files=False), [])]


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
