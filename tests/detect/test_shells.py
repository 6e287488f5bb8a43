import pytest

from scheduler.content.reading import CompareRules, read
from scheduler.detect.shells import is_empty_shell
from scheduler.rules import PageRules

SCRIPT = "<script src=/app.js></script>"


@pytest.mark.parametrize(
    ("markup", "shell"),
    [
        (f"<div id=root></div>{SCRIPT}", True),
        (f"<title>Shop</title><div id=app>Loading…</div>{SCRIPT}", True),
        (f"<title>Shop</title><noscript>Please enable JavaScript.</noscript>{SCRIPT}", True),
        (f"<title>Shop</title><nav><a href=/>Home</a></nav><main></main>{SCRIPT}", True),
        (f"<title>Shop</title><p>Closed today.</p>{SCRIPT}", False),
        (f"<p>Closed today.</p>{SCRIPT}", False),
        ("<title>Shop</title><img src=/closed.png>", False),
    ],
)
def test_a_shell_has_a_script_and_nothing_to_read(markup, shell):
    reading = read(markup.encode(), "text/html; charset=utf-8", CompareRules.of(PageRules()))
    assert is_empty_shell(reading) is shell
