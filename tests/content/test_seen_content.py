"""What a reader sees, or can reveal with a click, is compared; how it was delivered is not."""

import json

import pytest

from scheduler.content.reading import CompareRules, read

PROSE = "<p>The parcel leaves our depot on the day after you order it, and is insured in full.</p>"
MAIN = f"<main><h1>Terms</h1>{PROSE * 5}%s</main>"
MENU = "".join(f"<a href=/{word}>{word} {{0}}</a>" for word in ("Home", "Shop", "Blog", "Help"))


def reading(body, content_type="text/html", **rules):
    return read(body.encode(), content_type, CompareRules(**rules))


def differ(old, new, content_type="text/html", **rules):
    return (
        reading(old, content_type, **rules).digest() != reading(new, content_type, **rules).digest()
    )


@pytest.mark.parametrize(
    "page",
    [
        MAIN % "<div id=a role=region hidden><p>@.</p></div>",
        MAIN % '<div class=tab style="display: none">@</div>',
        MAIN % "<details><summary>More</summary>@</details>",
        MAIN % "<x-card><template shadowrootmode=open><p>@</p></template></x-card>",
        MAIN % '<template x-if="open"><p>@</p></template>',
        MAIN % '<iframe srcdoc="&lt;p>@"></iframe>',
        MAIN % "<button aria-controls=d>More</button>" + "<dialog id=d>@</dialog>",
        MAIN % "<button data-bs-target=#d>More</button>" + "<div class=modal id=d>@</div>",
        MAIN % "<a href=#d>More</a>" + "<div id=d hidden>@</div>",
        MAIN % "<div id=slot></div>" + "<template for=slot>@</template>",
        MAIN % "<div id=s></div>" + "<turbo-stream target=s><template>@</template></turbo-stream>",
        MAIN % "" + "<template id=7><p>@</p></template><script>fill('7')</script>",
        MAIN % '<table><tr><td>a</tr><template id="P:1"></template></table>'
        + '<table hidden><tbody id="S:1"><tr><td>@</table><script>$RS("S:1","P:1")</script>',
    ],
    ids=lambda page: page.partition(PROSE * 5)[2][:50],
)
def test_an_edit_in_a_closed_or_late_part_is_seen(page):
    assert reading(page.replace("@", "Yes")).text.rstrip(".").endswith("Yes")


def test_a_streamed_page_reads_as_the_same_page_sent_whole():
    streamed = MAIN % '<!--$?--><template id="B:0"></template><p>Loading</p><!--/$--><p>End</p>'
    streamed += '<div hidden id="S:0"><title>Shop</title><p>Late</p></div>'
    streamed += '<script>$RC("B:0","S:0")</script>'
    whole = "<title>Shop</title>" + MAIN % "<p>Late</p><p>End</p>"
    assert reading(streamed).text == reading(whole).text


@pytest.mark.parametrize(
    "tick",
    ["✓", "<p>✓</p>", "<img src=a.png alt=Yes>", "<i class='fa fa-check'></i>", "<svg></svg>"],
)
@pytest.mark.parametrize("compare", ["main", "unordered"])
def test_a_tick_belongs_to_its_column(tick, compare):
    rows = ["<td>" * before + f"<td>{tick}" + "<td>" * (2 - before) for before in range(3)]
    pages = [MAIN % f"<table><tr><th>Backups{row}<tr><th>Other<td>1</table>" for row in rows]
    assert len({reading(page, compare=compare).digest() for page in pages}) == 3


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<table><td>Ann Lee<td>Bo</table>", "<table><td>Ann<td>Lee Bo</table>"),
        ("<table><td colspan=2>a<td>✓</table>", "<table><td>a<td>✓<td></table>"),
        ("<div>Plan</div><div>✓</div><div></div>", "<div>Plan</div><div></div><div>✓</div>"),
        ("<pre>a  b</pre>", "<pre>a b</pre>"),
        ("<pre><code>a\tb</code></pre>", "<pre><code>a b</code></pre>"),
        ("<div style='white-space: pre'>a  b</div>", "<div style='white-space: pre'>a b</div>"),
        ("<span hidden>SAVE10</span>", "<span hidden>SAVE15</span>"),
        ("<meta itemprop=price content=5>", "<meta itemprop=price content=6>"),
    ],
)
def test_layout_that_carries_meaning(old, new):
    assert differ(MAIN % old, MAIN % new)


@pytest.mark.parametrize(
    "sentence",
    [
        "The ferry left {} minutes ago.",
        "Ann left {} minutes ago.",
        "It stopped {} minutes ago",
        "If you took a tablet {} hours ago, wait before taking another",
        "The report was published {} minutes ago, and the mayor has yet to answer it.",
        "“It began {} minutes ago.” So said the keeper.",
        "Der Alarm wurde vor {} Minuten ausgelöst.",
    ],
)
def test_a_relative_time_in_a_sentence_is_content(sentence):
    assert differ(*(MAIN % f"<p>{sentence.format(number)}</p>" for number in (5, 8)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Updated this week", "Updated over 2 weeks ago"),
        ("Updated yesterday", "Updated 3 days ago"),
        ("Ann wrote this <time>5 minutes ago</time>.", "Ann wrote this <time>an hour ago</time>."),
        ("<table><td>A fix.<td>5 minutes ago</table>", "<table><td>A fix.<td>1 day ago</table>"),
        ("12 points by ann 3 hours ago | hide", "12 points by ann 4 hours ago | hide"),
        ("Search...<kbd>⌘K</kbd>", "Search...<kbd>Ctrl K</kbd>"),
        ("Ask<kbd>⌘</kbd><kbd>I</kbd>", "Ask<kbd>Ctrl</kbd>+<kbd>I</kbd>"),
        ("<pre>a  \nb</pre>", "<pre>a\nb</pre>"),
    ],
)
def test_stamps_and_hints_are_no_content(old, new):
    assert not differ(MAIN % f"<div>{old}</div>", MAIN % f"<div>{new}</div>")


def test_an_offer_in_json_ld_is_content_and_the_rest_of_it_is_not():
    def page(price=54, stock="InStock", until="2026-01-01"):
        offer = {"price": price, "availability": f"https://schema.org/{stock}"}
        product = {"name": "Oar", "offers": [offer | {"priceValidUntil": until}]}
        data = json.dumps({"@graph": [product]})
        return f'<script type="application/ld+json">{data}</script>' + MAIN % ""

    assert reading(page()).text.endswith("\nOar: price 54, availability InStock")
    assert differ(page(), page(price="39.00")) and differ(page(), page(stock="SoldOut"))
    assert not differ(page(), page(price="54.00", until="2026-01-02"))


def test_watched_links_and_images():
    def page(link="/a.pdf?v=1", alt="A boat"):
        return MAIN % f'<a href="{link}">Rules</a><img src=/b.png alt="{alt}">'

    assert not differ(page(), page("/b.pdf", "A yard"))
    assert differ(page(), page("/a.pdf?v=2"), watch=("links",))
    assert not differ(page(), page("/a.pdf?utm_source=x&v=1&gclid=9", "A yard"), watch=("links",))
    assert differ(page(), page(alt="A yard"), watch=("images",))


@pytest.mark.parametrize(
    "item",
    [
        "<div><h3>{}</h3><p>€{}</p><p>In stock</p></div>",
        "<h3>{}</h3><p>Costs {} euros</p>",
        "<dt>{}</dt><dd>about {}</dd>",
        "<p>{}</p><p>€{}</p>",
        "<li>{}: {}</li>",
        "<a>{} ({})</a> ",
        "<table><tr><td><p>{}</p><td><p>{} left</p></table>",
        ('{{"shop": "{}", "price": {}}},', "[{}null]", "application/json"),
        ('["{}", {}],', "[{}null]", "application/json"),
        ("<offer><shop>{}</shop><price>{}</price></offer>", "<offers>{}</offers>", "text/xml"),
    ],
    ids=str,
)
def test_where_order_is_ignored_a_value_still_belongs_to_its_item(item):
    item, frame, kind = item if isinstance(item, tuple) else (item, "<div>{}</div>", "text/html")

    def page(*offers):
        return frame.format("".join(item.format(*offer) for offer in offers))

    old = page(("Ann", 1), ("Bob", 2), ("Cyd", 3))
    shuffled, swapped = (
        page(("Cyd", 3), ("Ann", 1), ("Bob", 2)),
        page(("Ann", 2), ("Bob", 1), ("Cyd", 3)),
    )
    assert differ(old, shuffled, kind) and not differ(old, shuffled, kind, compare="unordered")
    assert differ(old, swapped, kind, compare="unordered")
    assert reading(old, kind).digest((), "words") != reading(swapped, kind).digest((), "words")


@pytest.mark.parametrize(
    ("document", "kind", "counts"),
    [
        ("<rss><item/><lastBuildDate>@ May 2026 10:00 GMT</lastBuildDate>", "xml", False),
        ("<feed><updated>2026-05-0@T10:00:00+02:00</updated><entry></entry></feed>", "xml", False),
        ("<feed><entry><updated>2026-05-0@T10:00:00Z</updated></entry></feed>", "xml", True),
        ('<data generated="2026-05-0@ 10:00:00"><a>1</a></data><!-- took @ ms -->', "xml", False),
        ('{"meta": {"buildTime": 177000000@}, "a": 1}', "json", False),
        ('{"timestamp": "2026-05-0@T10:00:00.123Z", "a": 1}', "json", False),
        ('[{"timestamp": "2026-05-0@T10:00:00Z"}]', "json", True),
        ('{"deadline": "2026-05-0@T10:00:00Z"}', "json", True),
        ("BEGIN:VCALENDAR\nDTSTAMP:2026050@T100000Z\nDTSTART:20260601", "calendar", False),
        ("# Generated on 2026-05-0@ 10:00:00\na,b", "csv", False),
    ],
)  # fmt: skip
def test_the_stamp_of_a_document_is_no_content_but_that_of_an_item_is(document, kind, counts):
    assert differ(document.replace("@", "1"), document.replace("@", "2"), f"text/{kind}") == counts


@pytest.mark.parametrize(
    ("above", "below", "counts"),
    [
        (f"<div>{MENU}</div>", "", False),
        ("<div><a href=/new>Out now: {0}</a></div><div>" + MENU.format("") + "</div>", "", False),
        ("", f"<div>{MENU}<span>1{{0}}:41</span><p>© Acme</p></div>", False),
        ("", "<div><p>We use cookies for {0} things.</p><button>Accept</button></div>", False),
        ("", f"<div>{MENU}</div>", True),
        ("<div>Closed on the {0}th</div>", "", True),
        ("", "<div>Contact us about the terms on 555 010{0}</div>", True),
        ("", "<div>Bake the cookies for {0} minutes.</div>", True),
    ],
)
def test_a_frame_that_no_tag_marks(above, below, counts):
    page = f"{above}<div><h1>Terms</h1>{PROSE * 5}</div>{below}"
    assert differ(page.format(7), page.format(8)) == counts
