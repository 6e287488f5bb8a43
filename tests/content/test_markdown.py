from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html
from markdown_it import MarkdownIt

from scheduler.content.markdown import from_html, from_text

BASE = "https://a.test/docs/page"
RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>&~!#|-+=:.1a ", "<b>", "&amp;", "```", "---", "1. ", "](x)", "\n", "\ufdd0"]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def rendered(markdown):
    return html.fromstring(f"<div>{RENDERER.render(markdown)}</div>")


def letters(text):
    return "".join(text.replace("\ufdd0", "").split())


@pytest.mark.parametrize(
    ("source", "markdown"),
    [
        ('<h2>Fees<a href="#fees">¶</a></h2><p>One\n  line</p>', "## Fees\n\nOne line"),
        (
            "<p>A well-known snake_case, 3.11 + C# & x = 1.</p>",
            "A well-known snake_case, 3.11 + C# & x = 1.",
        ),
        ("<ol start=3><li>a<ul><li>b</ul><li>c</ol>", "3. a\n   - b\n4. c"),
        ('<a href="../x?a=1#b" title="t">x</a>', "[x](https://a.test/x?a=1#b)"),
        ('<img src="data:," data-src="i.png" alt="A cat">', "![A cat](https://a.test/docs/i.png)"),
        ('<img src="data:image/png;base64,AAAA" alt="<b>">', "\\<b>"),
        ("<h1>Q&amp;A!</h1><p>Go!<a href=/>x</a></p>", "# Q&A!\n\nGo\\![x](https://a.test/)"),
        ("<p>10<sup>3</sup></p>", "10^3^"),
        ("<code>a</code><i></i><code>&lt;b></code>", "`a` `<b>`"),
        (
            '<div class="highlight-python"><pre>if <a href="x">a</a>:<br>\n  ```</pre></div>',
            "````python\nif a:\n\n  ```\n````",
        ),
        ("<pre><div>a</div><div> b</div><button>Copy</button></pre>", "```\na\n b\n```"),
        ("<table><tr><td><pre>1\n2</pre><td><pre>a\nb</pre></table>", "```\na\nb\n```"),
        (
            "<table border=0><tr><td colspan=2>a|b<tr><td>c<td><pre>d\ne</pre></table>",
            "| a\\|b | |\n| --- | --- |\n| c | `d`<br>`e` |",
        ),
        (
            "<table><tr><td><h1>T</h1><td><table><tr><td>a<td>b</table></table>",
            "# T\n\n| a | b |\n| --- | --- |",
        ),
        ("<b><h2>Pasted</h2><p>One<ul><li>two</ul></b>", "## Pasted\n\nOne\n\n- two"),
        ("<a href=/><table><tr><th>a<th>b</table></a>", "| a | b |\n| --- | --- |"),
        ('<a href="#f"><h2>Fees</h2></a>', "## [Fees](https://a.test/docs/page#f)"),
        ("<del><s>$9</s></del> $5", "~~$9~~ $5"),
        ("<p hidden>In a closed tab</p>", "In a closed tab"),
    ],
)
def test_structure_is_kept(source, markdown):
    assert from_html(source, BASE) == markdown


@pytest.mark.parametrize(
    "address",
    [
        "javascript:go()",
        " JaVa\nScript:go()",
        "data:text/html,x",
        "vbscript:x",
        "file:///x",
        "http://[",
    ],
)
def test_only_real_addresses_become_links(address):
    source = f'<a href="{address}">Go</a><iframe src="{address}"></iframe><img src="{address}">'
    assert from_html(source, BASE) == "Go"


@pytest.mark.parametrize(
    ("start", "item"),
    [("<table><tr>" + "<th>a" * 2000, "<tr><td>b"), ("<blockquote>" * 900, "<p>b")],
    ids=["ragged", "deep"],
)
def test_odd_markup_does_not_multiply(start, item):
    markdown = from_html(start + item * 2000, BASE)
    assert markdown.count("b") == 2000
    assert len(markdown) < len(start + item * 2000)


@seeded
@given(
    texts,
    texts,
    st.sampled_from(
        [
            "<p>{}<span>{}</span></p>",
            "<p>{}<br>{}</p>",
            "<h2>a{}</h2><ul><li>a{}</ul>",
            "<blockquote>a{}</blockquote><pre>a{}</pre>",
            '<p>{}<a href="/x">a{}</a></p>',
            "<p><code>a{}</code><code>a{}</code></p>",
            "<table><tr><th>{}<th><code>a{}</code></table>",
        ]
    ),
)
def test_text_stays_text(first, second, template):
    source = template.format(escape(first), escape(second))
    page, shown = html.fromstring(f"<div>{source}</div>"), rendered(from_html(source, BASE))
    assert letters(shown.text_content()) == letters(page.text_content())
    made = {node.tag for node in shown.iter()} - {node.tag for node in page.iter()}
    assert made <= {"p", "code", "thead"}


@seeded
@given(texts)
def test_plain_text_stays_text(text):
    shown = rendered(from_text(text))
    assert letters(shown.text_content()) == letters(text)
    assert {node.tag for node in shown.iter()} <= {"div", "p"}


@pytest.mark.parametrize(
    "holders",
    [
        "<b>",
        "<a href=/><em>",
        "<h2>",
        "<details><summary>",
        "<figure><figcaption>",
        "<table><caption>",
        "<ul><li><sup>",
        "<blockquote><q>",
        "<dl><dt>",
        "<label>",
    ],
)
def test_code_stays_code_whatever_holds_it(holders):
    code = "a\n\n<script>b</script>\n"
    shown = rendered(from_html(f"{holders}See<pre>{escape(code)}</pre>more", BASE))
    assert [block.text_content() for block in shown.iter("pre")] == [code]
