"""A program that was written against a release keeps working."""

import dataclasses

import pytest
import typer

import scheduler
from scheduler.cli.main import app
from tests.releases import interface
from tests.releases.stored import RELEASES


def broken(part, release):
    promised = interface.recorded(part, release)
    assert promised
    return sorted(promised - interface.observe(part, release))


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("part", interface.PARTS, ids=lambda part: part.__name__)
def test_all_that_a_release_offered_is_still_there(part, release):
    assert broken(part, release) == []


def test_a_lost_command_or_flag_is_noticed(monkeypatch):
    command = typer.main.get_command(app)
    del command.commands["demo"]
    report = command.commands["report"]
    next(each for each in report.params if "-o" in each.opts).opts.remove("-o")
    monkeypatch.setattr(typer.main, "get_command", lambda _: command)
    assert set(broken(interface.commands, RELEASES[0])) >= {
        "recrawl demo --json is a switch",
        "recrawl report -o takes a value",
    }


def test_a_changed_signature_or_field_is_noticed(monkeypatch):
    async def body(self, url, encoding, *, version=1):
        pass

    monkeypatch.setattr(scheduler.Crawler, "body", body)
    monkeypatch.setattr(scheduler, "Added", dataclasses.make_dataclass("Added", ["added"]))
    assert set(broken(interface.python_names, RELEASES[0])) >= {
        "Crawler.body needs only (self, url)",
        "Crawler.body has the default version=None",
        "Added has the field known",
    }


@pytest.mark.parametrize(
    ("today", "lost"),
    [
        ({"arms": [{"low": 2, "high": 3}], "more": 1}, set()),
        ({"arms": [{"low": "0.5"}]}, {"it gives .arms[].low as a number"}),
        ({"arms": [{}]}, {"it gives .arms[].low as a number", "it has .arms[].low"}),
    ],
)
def test_a_json_field_may_be_added_but_not_lost_or_retyped(today, lost):
    then = set(interface.fields("it", {"arms": [{"low": 0.5}]}))
    assert then - set(interface.fields("it", today)) == lost
