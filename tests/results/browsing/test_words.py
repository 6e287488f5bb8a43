import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.results.browsing.words import marked
from tests.story import A, html


@pytest.mark.parametrize(
    "expected",
    [
        [" same", "-a [-b-] c", "+a {+x y+} c", "@@", "+only added"],
        [
            "-It costs [-1,000.50-] euros, and [-ships-].",
            "+It costs {+1,200.50+} euros, and {+is here+}.",
        ],
        ["-Open on Monday. Closed on [-Sunday-].", "+Open on Monday.", "+Closed on {+Friday+}."],
        ["-Open on [-Monday-].", "+{+A line of its own+}", "+Open on {+Friday+}."],
        ["-Open on [-Monday-].", "+Open on {+Friday+}.", "+{+So it goes.+}"],
        ["-我们明天在[-北京-]开会。", "+我们明天在{+上海+}开会。"],
        ["-यह [-किताब-] है", "+यह {+कुर्सी+} है"],
    ],
)
def test_the_words_that_differ_are_marked(expected):
    plain = expected
    for bracket in ("[-", "-]", "{+", "+}"):
        plain = [line.replace(bracket, "") for line in plain]
    assert [line.bracketed() for line in marked(plain)] == expected


@settings(max_examples=50, derandomize=True, deadline=None)
@given(*[st.lists(st.text("ab 1.,京\u0301\t‹›", max_size=12), max_size=3)] * 2)
def test_marking_loses_nothing(old, new):
    lines = [f"-{line}" for line in old] + [f"+{line}" for line in new]
    assert [line.sign + line.text for line in marked(lines)] == lines


def test_each_change_deep_in_a_huge_line_is_shown():
    padding = "word " * 30_000
    _, added = marked([f"-{padding}1 here {padding}3", f"+{padding}2 here {padding}4"])
    short = added.folded(20).bracketed()
    assert short == "+… word word word {+2+} here word word … word word word {+4+}"


def test_the_command_marks_words_between_any_two_versions(local_story, cli):
    for price in (10, 11, 12):
        local_story.sees(A, html(f"It costs {price} euros."))
    lines = cli("diff", A, "--against", "1", "--words").out.splitlines()
    assert lines[-2:] == ["-It costs [-10-] euros.", "+It costs {+12+} euros."]
    back = cli("diff", A, "--version", "1", "--against", "2", "--json").json
    assert (back["before"]["number"], back["lines"][-1]) == (2, "+It costs 10 euros.")
    assert "kept: 1 to 3" in cli("diff", A, "--against", "7", status=2).err
    assert "twice" in cli("diff", A, "--against", "3", status=2).err
