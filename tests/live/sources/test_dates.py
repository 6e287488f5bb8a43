import pytest

from scheduler.live.sources.dates import compare_dates
from scheduler.units import DAY
from store.listings import KnownPage

NOW = 10.5 * DAY
CHECKED = 10.25 * DAY


@pytest.mark.parametrize(
    ("before", "given", "signal"),
    [
        (None, 3 * DAY, None),  # a first date, older than the copy
        (None, CHECKED + 0.5, CHECKED + 0.5),
        (3 * DAY, 3 * DAY, None),
        (3 * DAY, 2 * DAY, None),
        (3 * DAY, None, None),
        (3 * DAY, CHECKED - 1, CHECKED),  # whole seconds
        (3 * DAY, 9 * DAY, 10 * DAY),  # whole days
        (3 * DAY, 10 * DAY, NOW),
    ],
)
def test_a_date_that_moves_forward_stands_for_the_end_of_its_second_or_day(before, given, signal):
    page = KnownPage(7, 1, CHECKED, before and 1, before, None)
    news = compare_dates(1, [(page, given)], NOW)
    assert news.moves == ([(7, signal)] if signal else [])
    assert news.dated == [7]
    assert len(news.changed) == bool(signal or before is None)


def test_a_page_that_goes_to_another_document_keeps_its_date_and_gives_no_signal():
    news = compare_dates(2, [(KnownPage(7, 1, CHECKED, 1, 3 * DAY, None), 3 * DAY)], NOW)
    assert news == ([(7, 2, 3 * DAY, None)], [7], [])
