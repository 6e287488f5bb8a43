"""Templates, titles, clocks, rotation and shuffles are no edits, and no edit hides among them."""

import itertools
import json
import random
import time

import pytest

from scheduler.content import compare_rules, reading
from scheduler.detect.host_notes import unmatched_selectors
from tests.detect.desk import Desk, article

WORDS = [a + b + c for a in "bdfgkpst" for b in "aeiou" for c in "lmnrs"]


def prose(seed, words=25):
    return " ".join(random.Random(str(seed)).choices(WORDS, k=words)).capitalize() + "."


def site(desk, **parts):
    """Each page has its own text, and these parts above, within and below it."""
    for n in desk.serve:
        top, middle, end = (parts.get(name, "") for name in ("top", "middle", "end"))
        own = f"<h1>Page {n}</h1><p>{prose(n)}</p><div>{middle}</div><p>{prose(-n - 1)}</p>"
        desk.serve[n] = f"<title>P{n}</title><div>{top}</div>{own}<div>{end}</div>"


@pytest.mark.parametrize("place", ["top", "middle", "end"])
async def test_a_block_that_changes_on_every_page_is_the_template(place):
    desk = Desk(6)
    for block in ("Spring sale", "<p>“The best yard.”</p><p>Ann</p>", "", "Spring sale"):
        site(desk, **{place: block})
        assert "changed" not in await desk.round()
    assert desk.extra_fetches <= 5
    desk.serve[2] = desk.serve[2].replace(".</p>", "!</p>", 1)
    assert await desk.round() == ["unchanged"] * 2 + ["changed"] + ["unchanged"] * 3


async def test_a_notice_that_appears_on_every_page_is_the_template():
    desk = Desk(4)
    site(desk)
    await desk.round()
    site(desk, end="We now store your preferences.")
    assert await desk.round() == ["unchanged"] * 4


@pytest.mark.parametrize("new", ["Closed on Sundays", "", "Open on Sundays<p>And Mondays"])
async def test_a_shared_line_that_changes_on_one_page_is_an_edit(new):
    desk = Desk(6)
    site(desk, end="Open on Sundays")
    await desk.round()
    desk.serve[0] = desk.serve[0].replace("Open on Sundays", new)
    assert await desk.round() == ["changed"] + ["unchanged"] * 5


@pytest.mark.parametrize(
    ("old", "new"),
    [("Delivery: $4", "Delivery: $5"), ("In stock", "Sold out"), (prose(99), prose(99) + " No.")],
)
async def test_a_shared_price_or_clause_is_an_edit_even_on_every_page(old, new):
    desk = Desk(4)
    for block, verdict in ((old, "first"), (new, "changed")):
        site(desk, middle=block)
        assert await desk.round() == [verdict] * 4


async def test_a_title_may_come_and_go_but_not_change():
    pages = [article(title=title) for title in ("Terms", "", "Terms", "", "Prices")]
    assert await Desk().see(*pages) == ["first"] + ["unchanged"] * 3 + ["changed"]


@pytest.mark.parametrize(
    "form",
    ["%Hh%M", "%H.%M.%S", "%H時%M分", "%Y%m%d%H%M%S", "%A, %B %d, %Y", "%d.%m.%Y", "epoch", "age"],
)
@pytest.mark.parametrize("every", [67, 9 * 3600 + 61])
async def test_a_value_that_tracks_the_request_is_a_clock_in_any_format(form, every):
    desk, price = Desk(), 7
    began = desk.time - 200

    def shown():
        if form == "age":
            return f"The buoy was put out {(desk.time - began) // 60:.0f} minutes ago."
        if form == "epoch":
            return f"{desk.time * 1000:.0f}"
        return time.strftime(form, time.gmtime(desk.time + 3600))

    desk.serve[0] = lambda: article(f"{shown()}<br>${price}")
    assert set(await desk.verdicts(12, after=every)) == {"first", "unchanged"}
    price = 8
    assert await desk.verdicts(2, after=every) == ["changed", "unchanged"]


@pytest.mark.parametrize(
    ("item", "count", "stock"),
    [("<li><a>{}</a>", 3, 500), ("<div><a>{}</a><p>Read on</p></div>", 4, 30), ("“{}”", 1, 12)],
)
async def test_a_block_that_rotates_is_learnt_and_an_edit_beside_it_shows(item, count, stock):
    desk, chance, day = Desk(), random.Random(1), "Monday"
    titles = [prose(n, 24 if count == 1 else 4) for n in range(stock)]
    desk.serve[0] = lambda: article(
        f"Closed on {day}<p>" + "".join(map(item.format, chance.sample(titles, count)))
    )
    assert set(await desk.verdicts(30)) == {"first", "unchanged"}
    day = "Friday"
    assert await desk.verdicts(10) == ["changed"] + ["unchanged"] * 9


async def test_suggestions_that_rotate_slowly_are_no_change_but_one_edited_link_is():
    def page(*numbers):
        return article(
            "<h2>Related posts</h2>" + "".join(f"<li><a>{WORDS[n]}</a>" for n in numbers)
        )

    verdicts = await Desk().see(page(1, 2, 3), page(4, 5, 6), page(7, 1, 9), page(1, 2, 8))
    assert verdicts == ["first", "unchanged", "unchanged", "changed"]


async def test_a_cached_shuffle_is_no_change_until_it_has_stood_for_hours():
    def page(order, prices="123456"):
        return article("".join(f"<div><h3>{WORDS[n]}</h3>€{prices[n]}</div>" for n in order))

    desk, orders = Desk(), ([0, 1, 2, 3, 4, 5], [3, 0, 5, 2, 4, 1], [4, 2, 0, 5, 1, 3])
    for order in orders:
        assert "changed" not in await desk.see(*[page(order)] * 20, after=60)
    assert await desk.see(page(orders[0], "213456")) == ["changed"]
    assert (await desk.see(*[page(orders[1], "213456")] * 9)).count("changed") == 1


async def test_a_shuffled_json_array_is_no_change_but_swapped_prices_are():
    desk, chance, prices = Desk(), random.Random(1), [*range(6)]

    def serve():
        offers = [{"shop": WORDS[n], "price": prices[n]} for n in chance.sample(range(6), 6)]
        return json.dumps({"offers": offers}), {"Content-Type": "application/json"}

    desk.serve[0] = serve
    assert set(await desk.verdicts(10)) == {"first", "unchanged"}
    prices[:2] = 1, 0
    assert await desk.verdicts(2) == ["changed", "unchanged"]


@pytest.mark.parametrize("empty", ["", " \n", "<title>Page a</title><div id=app></div>"])
@pytest.mark.parametrize("pages", [1, 4])
async def test_a_spell_of_empty_replies_is_suspect(empty, pages):
    desk = Desk(pages, cycle=60.0)
    await desk.round()
    good, desk.serve[0] = desk.serve[0], empty
    assert {(await desk.round())[0] for _ in range(30)} == {"suspect"}
    assert await desk.see(good) == ["unchanged"]


@pytest.mark.parametrize("select", [["#price"], ["#price", "p", "#elsewhere"]])
async def test_a_selector_that_stops_matching_is_noted_until_it_matches_again(select):
    desk = Desk(hosts={"a.example": {"select": select}})
    good, broken = article("<b id=price>7</b>"), article("<b id=cost>7</b>")
    noted = {"#price": ["http://a.example/p0"]}
    for page, expected in ((good, {}), (broken, noted), (broken + " ", noted), (good, {})):
        await desk.see(page)
        assert unmatched_selectors(desk.host.dump()) == expected


@pytest.mark.parametrize("seed", range(8))
async def test_versions_that_take_turns_stay_known_under_a_new_fingerprint(seed, monkeypatch):
    desk, chance = Desk(), random.Random(seed)
    versions = [article(prose(n)) for n in range(2)]
    turns = itertools.cycle(versions)
    desk.serve[0] = lambda: (
        (chance.choice(versions) if seed else next(turns)) + f"<!--{desk.time}-->"
    )
    await desk.verdicts(30)
    monkeypatch.setattr(compare_rules, "FINGERPRINT_VERSION", 1000)
    monkeypatch.setattr(reading, "mask_known_noise", lambda text, _=None: text.upper())
    assert set(await desk.verdicts(10)) == {"unchanged"}
    assert await desk.see(article(prose(9))) == ["changed"]


BLOCKS = [
    "<p>{}</p>", "<ul><li>{}<li>{}</ul>", "<table><tr><td>{}<td><td>{}</table>",
    "<pre>{}\n  {}</pre>", "<h2>{}</h2>", "<div hidden>{}</div>", "<p><a href=/a>{}</a></p>",
    "<dl><dt>{}<dd>{}</dl>", "<details><summary>{}</summary>{}</details>",
    "<blockquote>{}</blockquote>", "<aside>{}</aside>",
]  # fmt: skip
FRAMES = [
    "<nav><a>Home</a></nav><main>{}</main><footer>Us</footer>",
    "<div><a>Home</a><a>Shop</a><a>Help</a></div><div>{}</div><div>© Us</div>",
    "<article>{}</article>",
    "<main><template id=B></template></main><div hidden id=S>{}</div><script>f('B','S')</script>",
]


@pytest.mark.parametrize("seed", range(60))
async def test_one_small_edit_anywhere_in_the_content_is_reported(seed):
    chance, desk = random.Random(seed), Desk(4)
    shapes, frame = chance.choices(BLOCKS, k=8), chance.choice(FRAMES)
    sizes = chance.choices([1, 3, 20], k=16)
    shared = chance.sample(range(16), 4)  # these texts are the same on every page
    texts = [[prose((seed, n, n in shared or p), sizes[n]) for n in range(16)] for p in range(4)]
    noises = [
        lambda: f"<p>{chance.randrange(2, 60)} minutes ago</p>",
        lambda: f"<p>Kävijöitä {chance.randrange(10**6)}</p>",
        lambda: time.strftime("<p>%H:%M:%S</p>", time.gmtime(desk.time)),
        lambda: "<p>More</p>" + "".join(f"<li><a>{w} {w}</a>" for w in chance.sample(WORDS, 3)),
        lambda: f"<!-- {chance.random()} -->",
    ]
    above, below = chance.sample(noises, 2)

    def serve(page):
        own = texts[page]
        blocks = "".join(shape.format(*own[2 * n : 2 * n + 2]) for n, shape in enumerate(shapes))
        return frame.format(f"<h1>Page</h1>{above()}<p>{prose(page)}</p>{blocks}{below()}")

    desk.serve = {page: lambda page=page: serve(page) for page in range(4)}
    for _ in range(3):
        await desk.round()
    places = [2 * n + m for n, shape in enumerate(shapes) for m in range(shape.count("{}"))]
    for place in chance.sample(places, 4):
        page = chance.randrange(4)
        text = texts[page][place]
        at = chance.choice([n for n, char in enumerate(text) if char.isalpha()])
        texts[page][place] = text[:at] + chance.choice(["", "7", "x", " not "]) + text[at + 1 :]
        assert (await desk.round())[page] == "changed"
