import re

import pytest

from scheduler.errors import InputError
from scheduler.results.browsing.ignoring import pattern_of, propose, sample_in, try_rule
from scheduler.results.diff import diff_page
from scheduler.settings import Settings
from tests.story import A, html

LONG = "and so on " * 20


@pytest.mark.parametrize(
    ("old", "new", "sample"),
    [
        (
            "Rated 4.5 by 7 cooks (#1*)",
            "Rated 4.5 by 1,200 cooks (#1*)",
            r"Rated 4.5 by # cooks (\#1\*)",
        ),
        ("Tip: stir well, then wait", "Tip: boil, then wait", "Tip: *, then wait"),
        ("A very fine kettle", "A fine kettle", "A*fine kettle"),
        ("In stock", "In stock until May", "In stock*"),
        ("今天北京晴", "今天上海晴", "今天*晴"),
        (
            "今日の東京は晴れです。明日は雨でしょう。",
            "今日の東京は曇りです。明日は雨でしょう。",
            "今日の東京は*です。明日は雨でしょう。",
        ),
        (
            f"{LONG}with 3 left {LONG}",
            f"{LONG}with 2 left {LONG}",
            "and so on with # left and so on",
        ),
    ],
)
def test_the_proposed_text_covers_both_sides_of_the_edit(local_story, old, new, sample):
    db = local_story.db
    for line in (old, new):
        local_story.sees(A, html("What stays", line), "text/html; charset=utf-8")
    diff = diff_page(db, A, Settings())
    assert [propose(db, diff, place).sample for place in (2, 3)] == [sample] * 2
    assert sample_in(pattern_of(sample)) == sample
    trial = try_rule(db, diff, Settings(), {"match": A, "ignore": pattern_of(sample)})
    assert trial.left_out and not trial.remaining and trial.compared.startswith("What stays")


def test_the_elements_around_an_edit_are_proposed_from_the_innermost(local_story):
    for count in (3, 2):
        line = f'<div id="stock"><p class="note a:b">Only <span class="n">{count}</span> left</div>'
        local_story.sees(A, html("Kettle").replace(b"</main>", line.encode()))
    diff = diff_page(local_story.db, A, Settings())
    assert propose(local_story.db, diff, 3).selectors == ["span.n", "p.note", "#stock"]
    with pytest.raises(InputError, match="no longer part of the change"):
        propose(local_story.db, diff, 1)


def test_a_sample_is_text_and_cannot_backtrack():
    assert re.sub(pattern_of("* (a+)+ #"), "", "x (a+)+ 1.5.\naaa 1") == ".\naaa 1"
    assert not re.search(pattern_of("a*" * 100 + "b"), "a" * 300)
    assert sample_in("a+|b") is None
    for sample in ("", "* *", "a" * 501):
        with pytest.raises(InputError):
            pattern_of(sample)
