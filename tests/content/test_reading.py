"""What is compared of one body."""

import json
import unicodedata

import pytest

from scheduler.content.markup import check_selectors
from scheduler.content.reading import CompareRules, read
from scheduler.errors import InputError
from scheduler.settings import make_settings

PROSE = "<p>The parcel leaves our depot on the day after you order it, and is insured in full.</p>"


def text(body, content_type="text/html", **rules):
    body = body.encode() if isinstance(body, str) else body
    return read(body, content_type, CompareRules(**rules)).text


def in_main(markup):
    return text(f"<main>{PROSE}{markup}</main>")


def test_blocks_become_lines_and_inline_markup_vanishes():
    page = """<TITLE>Tea</TITLE><H1>Green <b>te</b>a</H1>loose<div>Two\n   words&nbsp;here<br>next
    </div>after<table><tr><td>1</td><td>23</td></tr><tr><TD>12<TD>3</table>
    <pre>if x:\n    y</pre><script>a</script><style>b</style><template>c</template><!-- d -->"""
    assert text(page).split("\n") == [
        "Tea", "Green tea", "loose", "Two words here", "next", "after", "1\t23", "12\t3", "if x:",
        "    y",
    ]  # fmt: skip


def test_minified_markup_reads_the_same():
    assert text("<ul>\n  <li>a</li>\n  <li>b</li>\n</ul>\n<p>\n c\n</p>") == text("<li>a<li>b<p>c")


@pytest.mark.parametrize(
    "boilerplate",
    [
        "<nav><a href=/>Home {}</a></nav>",
        "<header><a href=/>Shop {}</a></header>",
        "<footer>Imprint {}</footer>",
        '<div role="contentinfo">Imprint {}</div>',
        '<div id="footer">Imprint {}</div>',
        '<ul class="main-menu"><li><a href=/>Home {}</a><li><a href=/a>About</a></ul>',
        '<div class="cookie-banner">We use cookies {}</div>',
        '<div id="cookieNotice"><h2>Cookies {}</h2><button>OK</button></div>',
        '<div class="box promo">Winter sale {}</div>',
    ],
)
@pytest.mark.parametrize("frame", ["<main>{}</main>", "<div role=main>{}</div>", "<div>{}</div>"])
def test_boilerplate_counts_only_when_all_text_is_compared(boilerplate, frame):
    old, new = (frame.format(PROSE) + boilerplate.format(word) for word in ("old", "new"))
    assert text(old) == text(new) == text(PROSE)
    assert text(old, compare="text") != text(new, compare="text")


@pytest.mark.parametrize(
    "page",
    [
        PROSE + "<div class=sidebar>In stock: {}</div>",
        PROSE + "<aside>In stock: {}</aside>",
        PROSE + "<h2><a class=header href=#s>Step {}</a></h2>",
        PROSE + "<ul id=menu><li>Soup {}</ul>",
        PROSE + "<header><h1>Release {}</h1></header>",
        PROSE + "<article><footer>Valid until June {}</footer></article>",
        "<main>Loading</main>" + PROSE * 3 + "<div>Clause {}</div>",
        "<main></main><div>Clause {}</div>",
        "<nav><a href=/>Home</a>" + PROSE * 5 + "Clause {}",
        "<nav><a href=/>Chapter {}</a></nav>",
        "<main><h1>Contents</h1><nav><a href=/>Chapter one of {}</a></nav></main>",
        "<main>" + PROSE + "<aside>Footnote {}</aside></main>",
        "<main>" + PROSE + "</main><main>Second part {}</main>",
        "<main>" + PROSE + "<section id=cookies><h2>Cookies</h2>Kept {} days</section></main>",
        "<main>" + PROSE + "<div id=consent><h2>Consent</h2>From age {}</div></main>",
        "<main>" + PROSE + "<div class=cookie-recipe>{} eggs</div></main>",
        "<main>" + PROSE + "<span class=promo>${}</span></main>",
        "<main>" + PROSE + "<span class=clock>{}:00 to 18:00</span></main>",
        "<main>" + PROSE + "<div hidden>" + PROSE + "Answer {}</div></main>",
        "<title>Weather in Oslo</title><main>" + PROSE + "<div class=weather>{}°C</div></main>",
        "<title>Edition {}</title><main>" + PROSE + "</main>",
        "<main>" + PROSE + "<noscript>Post {}</noscript></main>",
        '<a title="<!-- <script>">x</a> Clause {}',
    ],
)
def test_content_that_looks_like_boilerplate_is_kept(page):
    assert text(page.format(7)) != text(page.format(8))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Posted 3 minutes ago", "Posted an hour ago"),
        ("Posted just now", "Posted 2 days ago"),
        ("By Ann · 5m ago", "By Ann · 1 hour, 2 minutes ago"),
        ("This entry here was updated 23 hours ago.", "This entry here was updated 1 day ago."),
        ("vor 3 Minuten", "vor einer Stunde"),
        ("il y a 3 minutes", "il y a 2 jours"),
        ("hace 3 minutos", "hace 1 hora"),
        ("há 3 minutos", "há 2 dias"),
        ("3 minuti fa", "2 ore fa"),
        ("3 minuten geleden", "1 uur geleden"),
        ("5 минут назад", "2 часа назад"),
        ("3 minuty temu", "2 godziny temu"),
        ("3 dakika önce", "1 saat önce"),
        ("3分钟前", "2小时前"),
        ("3分前", "2時間前"),
        ("3분 전", "2시간 전"),
        ("منذ 3 دقائق", "منذ 5 ساعات"),
        ("999 views", "1,000 views"),
        ("1.2K views · 1 like", "1.3K views · 1 like"),
        ("Views: 17", "Views: 18"),
        ("You are visitor number 41.", "You are visitor number 42."),
        ("This page has been viewed 9 times.", "This page has been viewed 10 times."),
        ("1.204 Aufrufe", "1.205 Aufrufe"),
        ("Просмотров: 12", "Просмотров: 13"),
        ("阅读 120", "阅读 121"),
        ("Request ID: 9f8e7d6c", "Request ID: abcdefab"),
        ("trace-id=00-4bf92f35", "trace-id=00-a3ce929d"),
        ("Cloudflare Ray ID: 8a1b2c3d4e5f", "Cloudflare Ray ID: 8a1b2c3d4e60"),
        ("Server time: 23:59:59", "Server time: 00:00:01"),
        ("Current time is 9:59 AM", "Current time is 1:00 PM"),
        ("Generated at 2026-01-31T23:59:59Z", "Generated at 2026-02-01T00:00:00.5Z"),
        ("Rendered Sat, 31 Jan 2026 23:59:59 GMT", "Rendered Sun, 01 Feb 2026 00:00:00 GMT"),
        ("Page generated in 0.031 seconds", "Page generated in 0.4 seconds"),
        ("Weather: sunny, 21°C", "Weather: light rain, -3°C"),
        ("<div class=weather-widget>Sonnig, 21°</div>", "<div class=weather-widget>Regen</div>"),
        ("<span id=clock>12:01</span>", "<span id=clock>12:02</span>"),
        ("<span class=view-count>7 hits</span>", "<span class=view-count>8 hits</span>"),
        ("<span hidden>a1b2</span>", '<span style="display: none">c3d4</span>'),
    ],
)  # fmt: skip
def test_volatile_text_is_masked(old, new):
    assert in_main(f"<div>{old}</div>") == in_main(f"<div>{new}</div>")


@pytest.mark.parametrize(
    "line",
    [
        "Price: $1{}.99 (1,204 views)",
        "Posted 3 minutes ago: {} seats left",
        "Doors open at 1{}:30",
        "Time: 1{}:30",
        "The time is 1{}:30",
        "Served at 1{}:30",
        "Deadline: 2026-03-0{} 23:59:59 UTC",
        "Last updated: 2026-03-0{}",
        "Effective 1{} March 2026",
        "Version 3.11.{}",
        "Build 4.2.{}",
        "Commit 9f8e7d6c5b4a3f2e{}",
        "SHA-256: 4bf92f3577b34da6a3ce929d0e0e473{}",
        "Order ID: 12345{}",
        "The company was founded {} years ago in a garage.",
        "Bitte vor {} Tagen ausgestellte Rezepte nicht mehr einlösen.",
        "{}日前までにキャンセルしてください。",
        "{},000 views per month",
        "Up to {} visitors",
        "Store below 2{}°C",
        "The current time limit is {} minutes",
    ],
)
def test_dates_times_prices_versions_and_hashes_are_content(line):
    assert in_main(f"<p>{line.format(7)}</p>") != in_main(f"<p>{line.format(8)}</p>")


FRENCH = "Le café coûte très peu à Noël, même l’été."
RUSSIAN = "Доставка заказов по всей стране занимает не больше трёх рабочих дней после оплаты. " * 3
JAPANESE = "ご注文いただいた商品は、お支払いの確認後、三営業日以内に発送いたします。" * 3


@pytest.mark.parametrize(
    ("words", "codec", "header", "meta"),
    [
        (FRENCH, "utf-8", None, None),
        (FRENCH, "utf-8-sig", "koi8-r", "koi8-r"),
        (FRENCH, "utf-16", "utf-8", None),
        (FRENCH, "utf-16-le", "UTF-16", None),
        (FRENCH, "utf-32", None, None),
        (FRENCH, "cp1252", '"ISO-8859-1"', "utf-8"),
        (FRENCH, "cp1252", None, None),
        (FRENCH, "utf-8", "klingon", None),
        (FRENCH, "utf-8", "rot13", "idna"),
        (FRENCH, "utf-8", None, "utf-16"),
        (RUSSIAN, "koi8-r", None, "KOI8-R"),
        (RUSSIAN, "cp1251", "klingon", "windows-1251"),
        (RUSSIAN, "cp1251", "klingon", None),
        (JAPANESE, "shift_jis", "x-sjis", None),
        (JAPANESE, "euc-jp", None, None),
    ],
    ids=lambda value: str(value)[:10],
)
def test_the_same_text_in_any_encoding(words, codec, header, meta):
    page = f'<meta charset="{meta}"><p>{words}' if meta else f"<p>{words}"
    content_type = f"text/html; charset={header}" if header else "text/html"
    assert text(page.encode(codec), content_type) == words.strip()


def test_composed_and_decomposed_accents_are_alike():
    assert text(unicodedata.normalize("NFD", FRENCH)) == FRENCH


@pytest.mark.parametrize("charset", ["utf-8", "hz-gb-2312"])
def test_bytes_that_the_declared_encoding_lacks_are_spelt_out(charset):
    assert text("<p>café".encode("cp1252"), f"text/html; charset={charset}") == "caf\\xe9"


def test_an_edit_to_a_stray_byte_shows():
    assert text(RUSSIAN.encode() + b"\xe9") != text(RUSSIAN.encode() + b"\xe8")


def test_json_is_compared_by_value():
    def value(source):
        return text(source, "application/ld+json")

    assert value('{"b": [1.0, "é"], "a": 1e2}') == value('{"a":100,\n"b":[1,"\\u00e9"]}')
    assert value('{"request_id": "9f8e7d6c", "a": 1}') == value('{"a":1,"request_id":"1a2b3c4d"}')
    different = [
        "[1,2]",
        "[2,1]",
        '[1,"2"]',
        "[true,2]",
        "0.1",
        "0.10000000000000000001",
        "{",
        "{ ",
    ]
    different += ['"\\ud800"', '"\\ud801"', "1e999", "2e999", "9" * 5000, "[" * 100_000]
    assert len({value(source) for source in different}) == len(different)


@pytest.mark.parametrize(
    ("body", "content_type"),
    [(b"%PDF-1.7 a", "text/html"), (b"a", "image/png"), (b"a\0b", None), (b"a", "font/woff2")],
)
def test_binaries_are_compared_by_bytes(body, content_type):
    old, new = (read(each, content_type, CompareRules()) for each in (body, body + b" "))
    assert old.text is None
    assert old.digest() != new.digest()


def test_other_kinds_of_text():
    assert text("<!DOCTYPE html><p>a<script>b</script>", None) == "a"
    assert text("a  <b>\r\n c\n", "text/plain") == "a  <b>\n c"
    assert text('<?xml version="1.0"?><a x="1">  <b/></a>', "text/xml") == '<a x="1">\n<b/>\n</a>'
    assert text('<html><script src="a"/><p>b</p></html>', "application/xhtml+xml") == "b"
    assert text("<frameset></frameset><noframes>a</noframes>") == "a"


@pytest.mark.parametrize(
    "markup",
    [
        "<div>" * 40_000,
        "<div></span>" * 40_000,
        "<span><div></span>" * 40_000,
        "<li><dd>" * 20_000,
        "<table><td>" * 20_000,
        "<p>" + "".join(f"<b a={n}>" for n in range(900)) + "<p>x" * 20_000,
        "<a " + " ".join(f"a{n}" for n in range(60_000)) + ">",
    ],
    ids=lambda markup: markup[:12],
)
def test_past_the_depth_cap_all_the_text_is_read_without_a_tree(markup):
    found = text(f"<nav>Menu</nav><script>a<b</script>{markup}<p>Price &lt; 7</p>").split("\n")
    assert (found[0], found[-1]) == ("Menu", "Price < 7")


def test_a_long_and_sloppy_page_is_not_past_the_cap():
    rows = "<li><p>Item<br><svg><path/></svg>" * 3000
    assert "Menu" not in text(f"<nav>Menu</nav><main><ul>{rows}</ul></main>")


def test_a_hosts_own_rules():
    page = (
        "<title>T</title><main><p class=a>One <i>two</i><div class=a><p class=a>Lot 7</div></main>"
    )
    assert text(page, select=(".a",)) == "One two\nLot 7"
    assert text(page, select=(".a",), exclude=("i",)) == "One\nLot 7"
    assert text(page, ignore=(r"^Lot \d+$", "two")) == "T\nOne"
    assert text(page + "<footer>F</footer>", select=("#absent",)) == "T\nOne two\nLot 7\nF"
    data = json.dumps({"price": 7})
    assert text(f"<script id=data>{data}</script>", select=("#data",)) == data


@pytest.mark.parametrize("selector", ["", "p >", "//div", "a[href", "p,,a", ":nonsense"])
def test_a_bad_selector_is_refused_by_name(selector):
    settings = make_settings({"hosts": {"a.example": {"select": "main", "exclude": selector}}})
    with pytest.raises(InputError, match=r"hosts\.a\.example\.exclude: .* is not a CSS selector"):
        check_selectors(settings)
