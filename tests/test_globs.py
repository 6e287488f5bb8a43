import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.errors import InputError
from scheduler.globs import Glob


@pytest.mark.parametrize(
    ("pattern", "url", "matches"),
    [
        ("*/docs/*", "https://a.org/v2/docs/x/y", True),
        ("*/docs/*", "https://a.org/Docs/x", False),
        ("*/docs", "https://a.org/docs/x", False),
        ("*?page=*", "https://a.org/list?page=2", True),
        ("*?page=*", "https://a.org/list/page=2", False),
        ("*[1]", "https://a.org/1", False),
        ("HTTPS://A.org:443/café/*", "https://a.org/caf%C3%A9/menu", True),
        ("https://bücher.example/*", "https://xn--bcher-kva.example/", True),
        ("https://*.A.org/*", "https://www.a.org/", True),
        ("https://a.org?q=*", "https://a.org/?q=1", True),
        ("a.org", "https://a.org/", True),
        ("https://a.org/x#top", "https://a.org/x", True),
        ("https://a.org/x*x", "https://a.org/x", False),
    ],
)
def test_a_pattern_covers_the_whole_url(pattern, url, matches):
    assert Glob(pattern).matches(url) is matches


@pytest.mark.parametrize("pattern", ["/docs/*", "a.org/docs/*", "", "docs", "*" + "a" * 3000])
def test_a_pattern_that_can_match_nothing_is_refused(pattern):
    with pytest.raises(InputError, match="pattern"):
        Glob(pattern)


@settings(max_examples=300, derandomize=True)
@given(st.text("ab/*", max_size=8), st.text("ab/", max_size=10))
def test_it_agrees_with_a_regular_expression(pattern, path):
    pattern, url = f"https://a.org/x{pattern}", f"https://a.org/x{path}"
    expected = re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), url)
    assert Glob(pattern).matches(url) is bool(expected)


def test_many_stars_do_not_backtrack():
    assert not Glob("*a" * 500 + "*b*").matches("https://c.org/" + "a" * 2000)
