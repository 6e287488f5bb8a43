import pytest

from scheduler.errors import InputError
from scheduler.units import (
    format_duration,
    format_rate,
    format_time,
    parse_duration,
    parse_rate,
    parse_size,
)


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (parse_duration, "500ms", 0.5),
        (parse_duration, "10m", 600),
        (parse_duration, "1.5 Hours", 5400),
        (parse_duration, "7d", 604_800),
        (parse_duration, "0", 0),
        (parse_duration, "1h30m", 5400),
        (parse_rate, "100/s", 100),
        (parse_rate, "60/min", 1),
        (parse_rate, "0.5 / hour", 0.5 / 3600),
        (parse_rate, "651/7d", 93 / 86_400),
        (parse_size, "10MB", 10_000_000),
        (parse_size, "2KiB", 2048),
    ],
)
def test_quantities(parse, text, value):
    assert parse(text) == pytest.approx(value)


@pytest.mark.parametrize("parse", [parse_duration, parse_rate, parse_size])
@pytest.mark.parametrize(
    "text", ["", "-1s", "nan", "1e999s", "1e999/s", "5/0s", "5/year", "1,5s", "1s 1m"]
)
def test_what_is_no_quantity_is_refused_with_an_example(parse, text):
    with pytest.raises(InputError, match="write it like"):
        parse(text)


@pytest.mark.parametrize("parse", [parse_duration, parse_rate])
def test_a_bare_number_is_ambiguous(parse):
    with pytest.raises(InputError):
        parse("30")


@pytest.mark.parametrize("value", [1e-9, 0.0123, 0.5, 1, 59.9, 7200, 1e9])
def test_what_is_printed_can_be_typed_back(value):
    assert parse_duration(format_duration(value)) == pytest.approx(value, rel=0.01)
    assert parse_rate(format_rate(value)) == pytest.approx(value, rel=0.01)


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (0, "0 s"),
        (0.25, "250 ms"),
        (1.5, "1.5 s"),
        (59.99, "1 min"),
        (65, "1 min 5 s"),
        (3599.9, "1 h"),
        (-5400, "-1 h 30 min"),
        (129_600, "1 day 12 h"),
        (604_800, "7 days"),
    ],
)
def test_durations_are_said_as_a_person_would(seconds, words):
    assert format_duration(seconds) == words


def test_times_are_utc():
    assert format_time(86_400.25) == "1970-01-02T00:00:00.250Z"
