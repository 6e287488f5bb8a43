from pathlib import Path

import pytest

from scheduler import Crawler
from scheduler.content.reading import CompareRules
from scheduler.results.documents import content_of, page_title
from store.rows import Version
from store.run.retention import Retention
from tests.pdfs import pdf
from tests.story import A, B, C

PAGE = b"""<title> The\n terms </title><base href="/legal/"><nav><a href="/">Home</a></nav>
<main><h1>Terms</h1><p class="extra">Buy now</p>
<p id="fee">Generated at 2024-05-01 10:00:00. See <a href="fees">the fees</a>.</p></main>"""
FEE = "Generated at 2024-05-01 10:00:00. See [the fees](https://a.test/legal/fees)."


def terms(fee="Five.", refunds="Thirty days."):
    return f"<main><h2>Fees</h2><p>{fee}</p><h2>Refunds</h2><p>{refunds}</p></main>".encode()


async def test_markdown_is_the_main_content_unmasked(local_story, cli):
    local_story.sees(A, PAGE)
    local_story.sees(A, PAGE.replace(b"Buy now", b"Sale"))
    assert cli("show", A, "--markdown").out == f"# Terms\n\nSale\n\n{FEE}\n"
    async with Crawler() as crawler:
        assert await crawler.markdown(A, version=1) == f"# Terms\n\nBuy now\n\n{FEE}"
    assert "give one" in cli("show", A, "--markdown", "--text", status=2).err


@pytest.mark.parametrize(
    ("rule", "markdown"),
    [('exclude = ".extra"', f"# Terms\n\n{FEE}\n"), ('select = "#fee"', f"{FEE}\n")],
)
def test_markdown_follows_the_rules(local_story, cli, rule, markdown):
    local_story.sees(A, PAGE)
    Path("recrawl.toml").write_text(f'[[rules]]\nmatch = "*/one"\n{rule}')
    assert cli("show", A, "--markdown").out == markdown


@pytest.mark.parametrize(
    ("body", "content_type", "markdown"),
    [
        (b'{"a": "```"}', "application/json", '````json\n{"a": "```"}\n````'),
        (b"a  <b>\r\n c", "text/plain", "```text\na  <b>\n c\n```"),
        (b"T\n=\n[a](b)<script>c</script>", "text/markdown", "# T\n\n[a](https://a.test/b)"),
        (pdf("# 1 <b>\nfee", "Page two"), "application/pdf", "\\# 1 \\<b>\nfee\n\nPage two"),
        (b"<div>" * 5000 + b"Deep", "text/html", "Deep"),
    ],
    ids=["json", "text", "markdown", "pdf", "deep"],
)
def test_other_types_as_markdown(local_story, cli, body, content_type, markdown):
    local_story.sees(A, body, content_type)
    assert cli("show", A, "--markdown").out == markdown + "\n"


def test_what_has_no_text_says_so(local_story, cli):
    local_story.sees(A, pdf(""), "application/pdf")
    local_story.sees(B, b"%PDF-1.4 cut short", "application/pdf")
    assert "is not text" in cli("show", A, "--markdown", status=2).err
    assert "the PDF is broken" in cli("show", B, "--markdown", status=2).err


def test_a_pdf_is_diffed_by_its_text(local_story, cli):
    for month in ("July", "June"):
        local_story.sees(A, pdf(f"Notice\nBoats must leave by {month}."), "application/pdf")
    lines = cli("diff", A, "--json").json["lines"]
    assert lines[1:] == [" Notice", "-Boats must leave by July.", "+Boats must leave by June."]


def test_titles(local_story):
    local_story.sees(A, PAGE)
    local_story.sees(A, b"<svg><title>An icon</title></svg>")
    local_story.sees(B, pdf("Text", title="A report"), "application/pdf")
    asked = [(A, 1), (A, None), (A, 9), (B, None), (C, None)]
    assert [page_title(local_story.db, *each) for each in asked] == [
        "The terms",
        "",
        "",
        "A report",
        "",
    ]


def test_a_title_that_is_streamed_after_the_head(local_story):
    local_story.sees(A, b"<head></head><svg><title>An icon</title></svg><p>Text<title>Late</title>")
    assert page_title(local_story.db, A) == "Late"


async def test_changes_bring_only_the_sections_that_changed(story, cli):
    story.sees(A, terms())
    story.sees(A, terms(refunds="Seven days."))
    story.loses(A, "gone")
    printed = cli("changes", "--sections").rows
    first, edit, gone = (row["sections"] for row in printed)
    fees, refunds = (section["id"] for section in first["added"])
    (new,) = edit["added"]
    assert (new["heading"], new["markdown"]) == ("Refunds", "## Refunds\n\nSeven days.")
    assert (edit["removed"], edit["kept"]) == ([refunds], [fees])
    assert gone == {"added": [], "removed": [fees, new["id"]], "kept": []}
    assert "sections" not in cli("changes").rows[0]
    async with Crawler() as crawler:
        assert [change.to_json() async for change in crawler.changes(sections=True)] == printed
        assert [section.id for section in await crawler.sections(A)] == gone["removed"]


def test_a_reader_behind_the_kept_versions_still_gets_the_whole_page(local_story, cli):
    local_story.keep = Retention(keep_versions=2)
    for fee in range(4):
        local_story.sees(A, terms(fee))
    local_story.sees(B, b"%PDF-1.4 cut short", "application/pdf")
    changes = [row["sections"] for row in cli("changes", "--sections").rows]
    counts = [(len(each["added"]), len(each["kept"])) for each in changes]
    assert counts == [(0, 0), (0, 0), (2, 0), (1, 1), (0, 0)]


def test_links_start_from_where_a_redirect_led():
    version = Version(b"", b'<a href="b">Next</a>', "text/html", "[]", "https://a.test/en/")
    assert content_of(version, A, CompareRules()) == "[Next](https://a.test/en/b)"
