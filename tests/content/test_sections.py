import random

import pytest

from scheduler.content.sections import split_sections

URL = "https://a.test/terms"
PAGE = """Welcome.

# Terms

## [Fees](https://a.test/fees)

Five euros.

```sh
# not a heading

echo
```

### Late

Ten.

## Refunds

Ten."""


def ids(markdown, url=URL):
    return [section.id for section in split_sections(url, markdown)]


def test_a_section_is_the_text_under_a_heading():
    sections = split_sections(URL, PAGE)
    assert [(each.heading, each.path) for each in sections] == [
        ("", ()),
        ("Fees", ("Terms", "Fees")),
        ("Late", ("Terms", "Fees", "Late")),
        ("Refunds", ("Terms", "Refunds")),
    ]
    assert "\n\n".join(each.markdown for each in sections) == PAGE.replace("# Terms\n\n", "")
    assert split_sections(URL, "") == []


def test_an_id_depends_on_the_url_the_headings_above_and_the_text():
    def same(*other):
        return [a == b for a, b in zip(ids(PAGE), ids(*other), strict=True)]

    assert same(PAGE, URL + "/2") == [False] * 4
    assert same(PAGE.replace("Five", "Six")) == [True, False, True, True]
    assert same(PAGE.replace("[Fees]", "[Costs]")) == [True, False, False, True]
    assert ids(PAGE.replace("## Refunds", "## New\n\nText.\n\n## Refunds"))[-1] == ids(PAGE)[-1]
    assert len(ids("# A\n\nSame.\n\n# A\n\nSame.")) == 1


def test_long_text_is_cut_where_an_edit_does_not_move_the_cuts():
    chance = random.Random(0)
    paragraphs = [f"{chance.random()} " + "word " * chance.randrange(10, 90) for _ in range(200)]
    before = split_sections(URL, "\n\n".join(paragraphs))
    assert max(len(each.markdown) for each in before) <= 2000
    assert " ".join(each.markdown for each in before).split() == " ".join(paragraphs).split()
    held, resent = {each.id for each in before}, []
    for place in range(0, 200, 5):
        edited = [*paragraphs[:place], f"A new paragraph, number {place}.", *paragraphs[place:]]
        resent.append(len(set(ids("\n\n".join(edited))) - held))
    assert min(resent) == 1
    assert sum(resent) / len(resent) < 1.5


@pytest.mark.parametrize(
    ("head", "line", "foot"), [("```py\n", "  # {}", "\n```"), ("| n |\n| --- |\n", "| {} |", "")]
)
def test_each_part_of_long_code_or_a_long_table_stands_alone(head, line, foot):
    lines = "\n".join(map(line.format, range(2000)))
    parts = [each.markdown for each in split_sections(URL, head + lines + foot)]
    assert len(parts) > 5
    assert all(part.startswith(head) and part.endswith(foot) for part in parts)
    inner = (
        one.removeprefix(head).removesuffix(foot) for part in parts for one in part.split("\n\n")
    )
    assert "\n".join(inner) == lines
