import random
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.results.unified import unified

texts = st.lists(st.sampled_from([*"abcdefghij", "", "@@", "-a"]), max_size=25)


def patched(before, lines):
    result, position = [], 0
    for line in lines:
        if hunk := re.fullmatch(r"@@ -(\d+)(,\d+)? \+(\d+)(,\d+)? @@", line):
            start = int(hunk[1]) - (hunk[2] != ",0")
            result += before[position:start]
            position = start
            assert len(result) == int(hunk[3]) - (hunk[4] != ",0")
            continue
        if line[0] != "+":
            assert before[position] == line[1:]
            position += 1
        if line[0] != "-":
            result.append(line[1:])
    return result + before[position:]


@settings(derandomize=True, deadline=None, database=None)
@given(texts, texts, st.integers(0, 3))
def test_the_diff_turns_one_text_into_the_other(before, after, context):
    assert patched(before, unified(before, after, context)) == after
    assert unified(before, before, context) == []


def test_many_edits_to_a_long_text_are_each_shown_alone():
    before = [f'"id": {number}' if number % 3 == 0 else "}," for number in range(30_000)]
    after = [line + "!" if number % 3 == 1 else line for number, line in enumerate(before)]
    assert sum(line[0] == "-" for line in unified(before, after, 0)) == 10_000


def test_a_long_text_with_no_line_of_its_own_still_gets_a_true_diff():
    draws = random.Random(1)
    before, after = ([str(draws.randrange(150)) for _ in range(30_000)] for _ in range(2))
    assert patched(before, unified(before, after, 3)) == after
    edited = [*before[:15_000], "new", *before[15_001:]]
    assert unified(before, edited, 0)[1:] == ["-" + before[15_000], "+new"]
