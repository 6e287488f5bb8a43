"""HTML as Markdown: CommonMark, with GitHub's tables.

The converter does the layout. What it is given is prepared here, so that code stays verbatim, links
are absolute and safe, and no text of the page can turn into markup.
"""

import re
from collections.abc import Iterator
from typing import Literal

import ada_url
from html_to_markdown import ConversionError, ConversionOptions, PreprocessingOptions, convert
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser, LexborNode

from scheduler.content.escaping import CODE_END, RESERVED, SPACES, escaped, protected
from scheduler.errors import UnreadableError

Style = Literal["markdown", "plain"]

_OPTIONS = {
    style: ConversionOptions(
        output_format=style,
        preprocessing=PreprocessingOptions(enabled=False),
        extract_metadata=False,
        hidden_content="reachable",
        bullets="-",
        compact_tables=True,
        br_in_tables=True,
        highlight_style="none",
        sup_symbol="^",
        autolinks=False,
        expand_abbreviations=False,
        include_blockquote_citations=False,
    )
    for style in ("markdown", "plain")
}
_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_EMBEDDED = "script,style,svg,iframe,object,embed,video,audio,source,input,annotation,pre button"
_DEEPEST, _INDENTING = 200, ("blockquote", "li", "dd", "table")
_SPANS = ("colspan", "rowspan")
_HOLDS_BLOCKS = {
    *("html", "body", "div", "main", "article", "section", "blockquote", "ul", "ol", "li"),
    *("dl", "dd", "table", "thead", "tbody", "tfoot", "tr", "td", "th"),
}
_EMPHASIS = "b,strong,i,em,cite,dfn,var,q,s,strike,del,ins,u,mark,sub,sup"
_HEADINGS = "h1,h2,h3,h4,h5,h6"
_INLINE_CODE = "code,kbd,samp,tt"
_LINK_SCHEMES = ("http:", "https:", "mailto:", "tel:", "ftp:")
_ENDS_LINK = re.compile(r"[`|\\<> ]")
_PERMALINK_SIGNS = "¶#§🔗\u200b \n\t"
_LANGUAGE = re.compile(
    r"(?:^|\s)(?:language|lang|highlight(?:-source)?)-(?!default|none)([\w+#-]+)"
)


def from_html(html: str, base_url: str, style: Style = "markdown") -> str:
    """`html` must be shallow enough to parse. The style "plain" gives the text without markup."""
    tree = LexborHTMLParser(html)
    if (body := tree.body) is None:
        return ""
    for node in reversed(body.css(_EMBEDDED)):
        node.decompose()
    _limit_depth(body)
    for bold in body.css(f":is({_HEADINGS}) :is(b,strong)"):
        bold.unwrap()
    for struck in body.css(":is(del,s,strike) :is(del,s,strike)"):  # four tildes would be a fence
        struck.unwrap()
    _sort_tables(tree, body)
    _flatten_code(tree, body)
    _free_blocks(tree, body)
    _resolve_links(body, base_url)
    if style == "markdown":
        _protect_text(body)
    try:
        converted = convert(body.html or "", _OPTIONS[style]).content or ""
    except ConversionError as error:
        raise UnreadableError(f"the page cannot be converted ({error}); use its raw form") from None
    return (escaped(converted) if style == "markdown" else converted).strip("\n")


def from_text(text: str) -> str:
    """Plain text as paragraphs, line for line."""
    return escaped("\n".join(protected(line.strip()) for line in text.split("\n")))


def as_code(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def to_html(markdown: str) -> bytes:
    """So that a page that is Markdown already gets the same links and spelling as any other."""
    return f"<main>{_PARSER.render(markdown)}</main>".encode()


def absolute(link: str | None, base_url: str) -> str | None:
    """None for what is no address, or one that runs a script or holds data."""
    try:
        url = None if link is None else ada_url.join_url(base_url, link)
    except ValueError:
        return None
    if url is None or not url.startswith(_LINK_SCHEMES):
        return None
    return _ENDS_LINK.sub(lambda match: f"%{ord(match[0]):02X}", url)


def _limit_depth(body: LexborNode) -> None:
    """Keep only the text of what lies very deep, since each level is copied into the one above."""
    waiting = [(body, 0)]
    while waiting:
        node, depth = waiting.pop()
        if depth > _DEEPEST:
            node.replace_with(f" {node.text(separator=' ')} ")
        else:
            depth += 10 if node.tag in _INDENTING else 1
            waiting += [(child, depth) for child in node.iter() if child.is_element_node]


def _sort_tables(tree: LexborHTMLParser, body: LexborNode) -> None:
    """Turn tables that only lay a page out into blocks, and give all others a header row.

    Left to itself, the converter takes many a table without a header for layout.
    """
    for table, nests in [(each, len(each.css("table")) > 1) for each in body.css("table")][::-1]:
        parts = list(table.iter())
        rows = [row for part in parts for row in part.iter() if row.tag == "tr"]
        grid = [[cell for cell in row.iter() if cell.tag in ("td", "th")] for row in rows]
        cells = [cell for row in grid for cell in row]
        listing = len(rows) == 1 and table.css_first("pre")
        if listing and len(cells) > 1 and "".join(cells[0].text().split()).isdigit():
            cells.pop(0).decompose()  # line numbers
        elif not (listing or _is_layout(table, grid, nests=nests)):
            for cell in next(filter(None, grid)):
                _rename(tree, cell, "th")
            continue
        for node in (*cells, *rows, *parts, table):
            _rename(tree, node, "div")


def _is_layout(table: LexborNode, grid: list[list[LexborNode]], *, nests: bool) -> bool:
    cells = sum(map(len, grid))
    spans = ([cell.attrs.get("colspan") or "1" for cell in row] for row in grid)
    width = max((sum(int(n[:4]) if n.isdecimal() else 1 for n in row) for row in spans), default=0)
    if cells < 2 or width * len(grid) > 20 * cells + 1000:  # padding would outgrow the content
        return True
    if table.attrs.get("role") in ("presentation", "none"):
        return True
    headed = any(cell.tag == "th" for row in grid for cell in row)
    return not headed and (nests or bool(table.css_first("h1,h2,h3")))


def _rename(tree: LexborHTMLParser, node: LexborNode, tag: str) -> None:
    if node.tag != tag:
        renamed = tree.create_node(tag)
        _set_attributes(
            renamed, **{name: node.attrs.get(name) or "1" for name in _SPANS if name in node.attrs}
        )
        for child in list(node.iter(include_text=True)):
            renamed.insert_child(child, move=True)
        node.replace_with(renamed, move=True)


def _flatten_code(tree: LexborHTMLParser, body: LexborNode) -> None:
    """Leave nothing in code but its text, since the converter would spell out links in it."""

    def element(tag: str, content: str | LexborNode) -> LexborNode:
        node = tree.create_node(tag)
        node.insert_child(content)
        return node

    for node in body.css(f":is({_INLINE_CODE}):not(:is(pre,{_INLINE_CODE}) *):not(:has(pre))"):
        node.replace_with(element("code", SPACES.sub(" ", _verbatim(node))))
    for node in body.css(f":is({_INLINE_CODE}):has(pre):not(pre *)"):
        node.unwrap()
    for node in body.css("pre:not(pre *)"):
        text = _verbatim(node).strip("\n")
        if any(parent.tag in ("td", "th") for parent in _outwards(node)):
            for number, line in enumerate(text.split("\n")):  # a cell cannot hold a block
                if number:
                    node.insert_before(tree.create_node("br"))
                node.insert_before(element("code", line))
            node.decompose()
            continue
        code = element("code", text)
        places = [*node.css("code")[:1], *list(_outwards(node))[:3]]
        if found := _LANGUAGE.search(" ".join(each.attrs.get("class") or "" for each in places)):
            code.attrs["class"] = f"language-{found[1]}"
        node.replace_with(element("pre", code))


def _free_blocks(tree: LexborHTMLParser, body: LexborNode) -> None:
    """Markdown has no block within a span. A fence that shares its line would let the code out."""
    for block in body.css("pre,table"):
        for holder in list(_outwards(block.parent)):
            if holder.tag not in _HOLDS_BLOCKS:
                _rename(tree, holder, "div")
    for span in body.css(f":is({_EMPHASIS}):has({_HEADINGS},p,li,blockquote)"):
        span.unwrap()


def _verbatim(code: LexborNode) -> str:
    for node in code.css("br"):
        node.replace_with("\n")
    for line in reversed(code.css("div")):
        if not line.text().endswith("\n") and not (line.next and line.next.is_text_node):
            line.insert_child("\n")
    return RESERVED.sub("", code.text())


def _outwards(node: LexborNode | None) -> Iterator[LexborNode]:
    while node is not None and node.is_element_node:
        yield node
        node = node.parent


def _resolve_links(body: LexborNode, base_url: str) -> None:
    for image in body.css("img"):
        given = image.attributes
        alt = given.get("alt") or ""
        if url := absolute(given.get("data-src") or given.get("src") or None, base_url):
            _set_attributes(image, src=url, alt=alt)
        else:
            image.replace_with(alt)
    for link in reversed(body.css("a")):
        href = link.attrs.get("href")
        signs = _PERMALINK_SIGNS if "#" in (href or "") else None
        if not link.text().strip(signs) and not link.css_first("img"):
            link.replace_with(" " if link.text().isspace() else "")
        elif url := absolute(href, base_url):
            _set_attributes(link, href=url)
        else:
            link.unwrap()


def _set_attributes(node: LexborNode, **attributes: str) -> None:
    for name in node.attributes:
        del node.attrs[name]
    for name, value in attributes.items():
        node.attrs[name] = value


def _protect_text(body: LexborNode) -> None:
    for image in body.css("img"):
        image.attrs["alt"] = protected(image.attrs.get("alt") or "")
    for node in [node for node in body.traverse(include_text=True) if node.is_text_node]:
        text = node.text_content or ""
        if node.parent and node.parent.tag != "code" and (safe := protected(text)) != text:
            node.replace_with(safe)
    for code in body.css(":not(pre) > code"):
        code.insert_after(CODE_END)
