"""What each service is sent. Those with a fixed address are pointed at a receiver on loopback."""

import asyncio
import json
import re

import pytest
from aiohttp import web
from apprise import Apprise
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.notify import apprise_child
from scheduler.notify.wording import AlertEntry, Notice, Wording
from tests.site import Site

HOSTILE = (
    "@everyone <@123> <!channel> <users/all> **bold** _it_ ~~no~~ `code` ||hid|| "
    "[click](http://evil.test) <b>x</b> &lt;i&gt; \\* \u202eflip\r\nBcc: you"
)
ENTRY = AlertEntry(
    "changed",
    "https://a.test/@here/a_b?x=1&y=2",
    HOSTILE,
    ["-" + HOSTILE, " # Heading", "+Plain, at 5 < 6."],
)
ACTIVE = re.compile(r"@\w|<[@!ubi/]|\*|_it_|~|`|\|\||\]\(|\u202e|\nBcc|^\s*# Heading", re.MULTILINE)
SERVICES = {
    "slack": "slack://T1/B2/C3",
    "slack-blocks": "slack://T1/B2/C3?blocks=yes",
    "discord": "discord://123/abc",
    "discord-embed": "discord://123/abc?format=markdown",
    "telegram": "tgram://123456789:abcdefg_hijklmnop/42",
    "mattermost": "mmost://{host}/token",
    "ntfy-markdown": "ntfy://{host}/topic?format=markdown",
}


@pytest.fixture
def sent_to(monkeypatch):
    """The texts in the JSON that a service is posted."""

    async def send(url, notice):
        posts = []

        async def receive(request):
            posts.append(json.loads(await request.read()))
            return web.Response(text="ok")

        class EveryPath(dict):
            def get(self, *_):
                return receive

        async with Site() as site:
            site.pages = EveryPath()
            url = url.format(host=site.host)
            plugin = type(Apprise.instantiate(url))
            for address in {"notify_url", "webhook_url"} & vars(plugin).keys():
                monkeypatch.setattr(plugin, address, site.url("/"))
            monkeypatch.setenv("https_proxy", site.url())  # so not even a slip leaves this machine
            assert await asyncio.to_thread(apprise_child.send, url, notice) is None
        (post,) = posts
        return list(texts(post))

    return send


def texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)


@pytest.mark.parametrize("service", SERVICES)
async def test_crawled_text_brings_no_mention_or_markup_into_a_chat(sent_to, service):
    text = "\n".join(await sent_to(SERVICES[service], Notice([ENTRY], 1)))
    assert not ACTIVE.search(text), text
    assert "everyone" in text and "https://a.test/%40here/a_b?x=1&" in text
    assert re.search(r"＋ Plain, at 5 (<|&lt;) 6\.", text)


async def test_plain_text_arrives_as_it_is_and_html_is_escaped(sent_to):
    plain = "\n".join(await sent_to("json://{host}", Notice([ENTRY], 1)))
    assert "- " + HOSTILE.partition(" \u202e")[0] + " flip Bcc: you\n" in plain
    html = await sent_to("json://{host}?format=html", Notice([ENTRY], 1))
    assert set(re.findall("<.*?>", html[2])) == {"<br>"} and "&amp;lt;i" in html[2]


async def test_a_thousand_changes_fit_discords_limit_and_are_all_accounted_for(sent_to):
    entries = [ENTRY._replace(url=f"https://a.test/{number}") for number in range(200)]
    text = max(await sent_to(SERVICES["discord"], Notice(entries, 1000)), key=len)
    rest = re.search(r"(\d+) more; `recrawl changes` lists them all\.$", text)
    assert len(text) <= 2000 and text.startswith("1,000 changes") and "＋ Plain" in text
    assert text.count("https://a.test/") + int(rest[1]) == 1000


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("<&*@é \n😀a", max_size=600), st.integers(140, 3000), st.integers(1, 30))
def test_a_message_never_outgrows_its_room(text, room, count):
    entry = AlertEntry("changed", "https://a.test/", text, ["+" + text] * 3, text)
    wording = Wording(room, inert=True, size=lambda text: len(text.encode()))
    title, body = wording.compose(Notice([entry] * count, count))
    assert body and len(f"{title}\r\n{body}".encode()) <= room
