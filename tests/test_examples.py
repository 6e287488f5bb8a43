import runpy
import sys
from pathlib import Path

import pytest

from store.run.retention import Retention
from tests.story import A, B, C, html

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "search_index.py"


@pytest.fixture
def example(monkeypatch, capsysbinary):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [str(EXAMPLE), *arguments])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        return capsysbinary.readouterr().out.decode()

    return run


def test_a_page_that_leaves_the_crawl_leaves_the_index(local_story, example, cli):
    local_story.sees(A, html("Refunds within thirty days"))
    cli("remove", A, "--announce")
    cli("add", A)
    cli("remove", A, "--announce")
    example("update")
    assert example("search", "refunds") == ""
    cli("add", A)
    example("update")
    assert A in example("search", "refunds")


def test_the_index_keeps_up_with_the_crawl(local_story, example):
    def found(words):
        return sorted(line.split("\t")[0] for line in example("search", words).splitlines())

    local_story.sees(A, html("Refunds within thirty days"))
    local_story.sees(B, html("No refunds"))
    local_story.sees(C, b"%PDF-1.7", "application/pdf")
    example("update")
    assert (found("refunds"), found("thirty refunds"), found("menu")) == ([A, B], [A], [])

    # The first events are dropped, so only a script that kept its cursor gets through.
    local_story.keep = Retention(keep_events=2)
    local_story.sees(A, html("Refunds within seven days"))
    local_story.loses(B, "gone")
    example("update")
    assert (found("refunds"), found("thirty"), found('"seven')) == ([A], [], [A])

    for number in range(3):
        local_story.sees(A, html(number))
    with pytest.raises(SystemExit, match="changes 6 to 6 are no longer kept"):
        example("update")
