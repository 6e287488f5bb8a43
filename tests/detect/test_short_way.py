"""The judge spares full readings by a page's sketch, and judges as it would without."""

import random
import time

import pytest

from scheduler.content import markup
from scheduler.detect import short_way
from scheduler.records import Verdict
from tests.content.varied_pages import VariedPages
from tests.detect.desk import Desk, article

PADDING = f"<script>{'x = 1; ' * 1200}</script>"


def page(words="amber", token=0, more=""):
    return article(f'<p data-key="{token}">Now {words}.</p>{more}') + PADDING


@pytest.fixture
def parses(monkeypatch):
    calls, parse = [], markup._content_of
    monkeypatch.setattr(markup, "_content_of", lambda *a, **k: calls.append(1) or parse(*a, **k))
    return calls


async def test_after_one_difference_noise_and_edits_need_no_parse(parses):
    desk = Desk()
    await desk.see(page(), page())
    assert not desk.sketches
    await desk.see(page(token=1), page("birch", 2), page("cedar", 3))
    parses.clear()
    answers = page("cedar", 4), page("cedar", 5), page("delta", 6), page("delta", 7)
    same, changed = Verdict.UNCHANGED, Verdict.CHANGED
    assert await desk.see(*answers) == [same, same, changed, same]
    assert not parses


async def test_a_lost_sketch_is_made_again_and_now_and_then_a_page_is_read_in_full(parses):
    desk = Desk()
    await desk.see(page(), page(token=1), page(token=2))
    desk.sketches.clear()
    parses.clear()
    assert set(await desk.see(*(page(token=n) for n in range(3, 250)))) == {Verdict.UNCHANGED}
    assert len(parses) == 2


async def test_a_page_that_no_sketch_can_follow_seldom_gets_one():
    desk, made = Desk(), 0
    for n in range(40):
        desk.serve[0] = page(more="<span></span>" * n)
        made += (await desk.visit()).sketch is not None
    assert made == 6


@pytest.mark.parametrize("words", [["amber"] * 12, ["amber", "birch", "cedar", "delta"] * 3])
async def test_a_page_that_gains_paragraphs_is_parsed_once_for_each_edit(words, parses):
    desk = Desk()
    pages = [page(word, more="<p>And one more.</p>" * n) for n, word in enumerate(words)]
    await desk.see(*pages[:4])
    parses.clear()
    assert set(await desk.see(*pages[4:])) == {Verdict.CHANGED}
    assert len(parses) == 8


async def test_all_judgements_are_as_without_sketches(monkeypatch):
    async def judgements(seed, smallest):
        monkeypatch.setattr(short_way, "_SMALLEST", smallest)
        pages, desk, found = VariedPages(random.Random(seed)), Desk(), []
        desk.serve[0] = pages.page()
        for _ in range(30):
            judgement = await desk.visit()
            copy = judgement.copy._replace(fingerprint=judgement.copy.fingerprint[:-2])
            found.append(judgement._replace(copy=copy, sketch=None))
            desk.serve[0] = pages.changed(desk.serve[0])
        assert bool(desk.sketches) == (smallest == 0)
        return found, desk.extra_fetches

    for seed in range(8):
        assert await judgements(seed, 0) == await judgements(seed, 10**9)


@pytest.mark.parametrize(
    "clock",
    ["%H:%M:%S", "%Hh%M", "%H.%M.%S", "%s", "%Y-%m-%d", "%d %B %Y", "%Y年%m月%d日"],
)
async def test_a_clock_is_no_edit_on_the_short_way_either(clock, parses):
    desk = Desk(cycle=90_061.0)
    await desk.see(page(), page("birch"), page("cedar"), page("delta"))
    desk.serve[0] = lambda: page(time.strftime(clock, time.gmtime(desk.time)))
    await desk.visit()
    parses.clear()
    assert set(await desk.verdicts(3)) == {Verdict.UNCHANGED}
    assert not parses


async def test_a_change_to_the_template_is_no_edit_on_the_short_way_either():
    desk = Desk(pages=5)

    def serve(banner, token):
        for n, word in enumerate(["amber", "birch", "cedar", "delta", "ember"]):
            own = f'<p data-key="{token}">{f"All about {word}. " * 9}</p>'
            desk.serve[n] = f"<title>{word}</title><p>{banner}</p>{own}{PADDING}"

    for token, banner in enumerate(["Spring is here"] * 3 + ["Summer has come"]):
        serve(banner, token)
        await desk.round()
    assert len(desk.sketches) == 5
    assert {kind for _, kind in desk.events} == {"added"}
