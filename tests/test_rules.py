import pytest

from scheduler.actions.before_fetching import check_settings
from scheduler.config import load_settings
from scheduler.errors import InputError
from scheduler.rules import RuleBook
from store.rows import Page

FILE = """
compare = "text"

[hosts."a.org"]
select = "main"
exclude = ".ad"

[[rules]]
match = "*/docs/*"
every = "1h"
tags = ["Docs"]
select = "article"

[[rules]]
match = "https://a.org/docs/api/*"
weight = 3
tags = "api, docs"
compare = "unordered"
exclude = []

[[rules]]
match = "https://a.org/docs/api/old"
every = "none"
"""


def settings_of(tmp_path, text):
    (file := tmp_path / "recrawl.toml").write_text(text)
    return load_settings({}, str(file))


def test_later_rules_outrank_earlier_ones_and_all_outrank_the_host(tmp_path):
    book = RuleBook(settings_of(tmp_path, FILE))
    plain, docs, api, old = (
        book.for_url(f"https://a.org/{path}") for path in ("", "docs/", "docs/api/", "docs/api/old")
    )
    assert (plain.compare, plain.select, plain.every, plain.applied) == (
        "text",
        ("main",),
        None,
        (),
    )
    assert (docs.select, docs.exclude, docs.every) == (("article",), (".ad",), 3600)
    assert (api.compare, api.exclude, api.every, api.weight) == ("unordered", (), 3600, 3)
    assert (api.tags, old.every, old.applied) == (("api", "docs"), None, (0, 1, 2))
    assert book.for_url("https://b.org/docs/").exclude == ()


def test_a_pages_own_columns_outrank_the_rules(tmp_path):
    page = Page(1, "https://a.org/docs/x", 1, 1.0, True, None, 60.0, "mine", "#price")
    rules = RuleBook(settings_of(tmp_path, FILE)).for_page(page)
    assert (rules.every, rules.tags, rules.select) == (60, ("docs", "mine"), ("#price",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[rules]\nmatch = "*"', r"headed \[\[rules\]\]"),
        ('[[rules]]\nevery = "1h"', "rule 1: say which pages"),
        ('[[rules]]\nmatch = "/docs/*"', r"rule 1: match: .* write '\*/docs/\*'"),
        ('[[rules]]\nmatch = "*"\n[[rules]]\nmatch = "*"\nevery = "soon"', "rule 2: every"),
        ('[[rules]]\nmatch = "*"\nevery = 60', "rule 1: every needs a unit"),
        ('[[rules]]\nmatch = "*"\ntag = "x"', "did you mean tags"),
        ('[[rules]]\nmatch = "*"\nbudget = "1/s"', "move it above"),
        ('[[rules]]\nmatch = "*"\nweight = -1', "rule 1: weight"),
        ('[[rules]]\nmatch = "*"\nselect = "a["', "rule 1: select"),
    ],
)
def test_a_bad_rule_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        check_settings(settings_of(tmp_path, text))
