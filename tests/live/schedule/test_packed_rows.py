from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.live.schedule.packed_rows import PackedRows

ROW = st.tuples(st.text(), st.none() | st.binary(), st.integers(), st.floats(allow_nan=False))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.none() | ROW)))
def test_it_holds_what_a_dictionary_would(edits):
    rows, expected = PackedRows(), {}
    rows.grow(4)
    for index, row in edits:
        if row is None:
            rows.clear(index)
            expected.pop(index, None)
        else:
            rows.put(index, row)
            expected[index] = row
        assert {n: rows.get(n) for n in range(4) if rows.has(n)} == expected
