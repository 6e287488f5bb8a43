"""Alerts through the real Apprise, to a mail server and HTTP receivers on loopback."""

import asyncio
import email
import email.policy
import json
import logging
import socket
from datetime import UTC, datetime
from pathlib import Path

import pytest
from aiosmtpd.smtp import SMTP

from scheduler import Change, Crawler, InputError
from scheduler.config import load_settings
from scheduler.notify import alerts, sending
from scheduler.notify.delivery import deliver, start_cursors
from scheduler.notify.wording import Notice
from scheduler.results.status import read_status
from store.run.retention import Retention
from tests.live.crawling import crawling, until_states
from tests.notify.receiver import Receiver
from tests.site import Site, until
from tests.story import A, B, C, html
from tests.unserved import NOWHERE


@pytest.fixture
async def receiver():
    async with Receiver() as receiver:
        receiver.to = receiver.url.replace("http", "json")
        yield receiver


class Mailbox:
    def __init__(self):
        self.mails, self.answer = [], "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        if self.answer.startswith("2"):
            self.mails.append(
                email.message_from_bytes(envelope.content, policy=email.policy.default)
            )
        return self.answer


@pytest.fixture
async def mailbox():
    box = Mailbox()
    loop = asyncio.get_running_loop()
    async with await loop.create_server(lambda: SMTP(box, hostname="test"), "127.0.0.1") as server:
        port = server.sockets[0].getsockname()[1]
        box.to = f"mailto://127.0.0.1:{port}?from=crawl@a.test&to=me@a.test"
        yield box


@pytest.fixture
def dead_port():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield closed.getsockname()[1]


@pytest.fixture
def notices(monkeypatch):
    """What each `to` would be sent, for the tests of what is chosen and when."""
    sent = {}

    async def keep(url, notice):
        sent.setdefault(url, []).append(notice)

    monkeypatch.setattr(alerts, "ask_apprise", keep)
    return sent


async def set_up(story, *tables, **more):
    settings = load_settings({"alerts": tables, **more})
    await start_cursors(story.db, settings)
    return lambda: deliver(story.db, settings, follow=False)


def warnings(story):
    return {warning["code"]: warning["message"] for warning in read_status(story.db)["warnings"]}


def prices(amount):
    return (
        "<title>Prices &amp; plans</title><main><p>Far above.</p><p>Our plans:</p>"
        f"<p>Basic costs {amount}.</p><p>Ask us.</p></main>"
    )


async def test_an_edit_reaches_mail_and_http_while_a_third_target_is_down(
    mailbox, receiver, dead_port, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("PASSWORD", "hunter2/#")
    monkeypatch.setenv("HOOK", receiver.to)
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path(".netrc").write_text("default login me password netrc")
    down = f"json://me:${{PASSWORD}}@127.0.0.1:{dead_port}/"
    tables = [{"to": down}, {"to": mailbox.to}, {"to": "${HOOK}"}]
    async with Site({"/": prices("ten")}) as site, crawling(site.url(), alerts=tables) as crawler:
        await until_states({site.url(): "ok"})
        site.pages["/"] = prices("twelve")
        await until(lambda: mailbox.mails and receiver.accepted, 90)

        async def warned():
            return [w for w in (await crawler.status())["warnings"] if "alert" in w["code"]]

        (warning,) = await until(warned)

    text = f"{site.url()}\n  Our plans:\n- Basic costs ten.\n+ Basic costs twelve.\n  Ask us."
    (mail,), (post,) = mailbox.mails, receiver.accepted
    assert (mail["Subject"], "\n".join(mail.get_content().splitlines())) == (
        "Changed: Prices & plans",
        text,
    )
    assert (json.loads(post.body)["title"], json.loads(post.body)["message"]) == (
        mail["Subject"],
        text,
    )
    assert "Authorization" not in post.headers
    assert "alert 1 (json) is failing (cannot connect" in warning["message"]
    stored = b"".join(path.read_bytes() for path in Path().glob("recrawl.db*")).decode("latin-1")
    logged = " ".join(r.getMessage() for r in caplog.records if r.name != "aiohttp.access")
    assert "hunter2" not in stored + logged and "tok3n" not in stored + logged


async def test_a_lasting_refusal_is_skipped_and_a_passing_one_is_kept(story, receiver, mailbox):
    story.sees(A, html("one"))
    send = await set_up(story, {"to": receiver.to}, {"to": mailbox.to})
    story.sees(A, html("two"))
    receiver.answers, mailbox.answer = [400], "451 Later"
    await send()
    assert (
        "alert 1 (json) was refused for good (the receiver answered 400)"
        in warnings(story)["alert-skipped"]
    )
    assert (
        "alert 2 (mailto) is failing (the mail server answered 451)"
        in warnings(story)["alert-failing"]
    )

    story.sees(A, html("three"))
    mailbox.answer = "250 OK"
    await send()
    assert [json.loads(post.body)["message"] for post in receiver.accepted] == [
        f"{A}\n- two\n+ three"
    ]
    assert [mail["Subject"] for mail in mailbox.mails] == ["2 changes"]
    assert warnings(story).keys() == {"alert-skipped"}
    await set_up(story)
    assert not warnings(story)


async def test_a_send_that_hangs_is_ended(receiver, monkeypatch):
    monkeypatch.setattr(sending, "TIME_LIMIT", 1.5)
    receiver.answers = ["hang"]
    refusal = await sending.ask_apprise(f"{receiver.to}?rto=100", Notice([], 2))
    assert (refusal.cause, refusal.lasting) == ("the receiver timed out", False)


async def test_a_stop_lets_a_message_arrive_so_that_it_goes_only_once(local_story, monkeypatch):
    sent = []

    async def slowly(_, notice):
        sent.append(notice)
        await asyncio.sleep(0.3)

    monkeypatch.setattr(alerts, "ask_apprise", slowly)
    send = await set_up(local_story, {"to": "x", "kinds": "added"})
    local_story.sees(A, html("one"))
    stopped = asyncio.create_task(send())
    await until(lambda: sent)
    stopped.cancel()
    await asyncio.wait([stopped])
    await send()
    assert len(sent) == 1


async def test_a_run_whose_time_is_up_sends_what_was_waiting(local_story, notices, monkeypatch):
    monkeypatch.setattr(alerts, "now", lambda: 0.0)  # so no pause ever ends
    table = {"to": "x", "kinds": "added"}
    await set_up(local_story, table)
    async with Site() as site, Crawler(alerts=[table]) as crawler:
        local_story.sees(site.url(), html("one"))
        await crawler.run(duration=0.1)
    assert [notice.total for notice in notices["x"] if notice] == [1]


async def test_each_limit_narrows_what_is_sent(local_story, notices):
    story = local_story
    limits = {
        "all": {},
        "match": {"match": "*/two"},
        "tags": {"tags": "Shop"},
        "kinds": {"kinds": ["added", "gone"]},
        "words": {"contains": ["SOLD  out", "never"]},
        "context": {"contains": "Welcome"},
        "both": {"match": "*/two", "contains": "sold out"},
    }
    tables = [{"to": name} | limit for name, limit in limits.items()]
    story.sees(A, html("Welcome", "Sold out"))
    story.sees(B, html("Welcome", "Cheap"))
    send = await set_up(story, *tables, rules=[{"match": "*b.test*", "tags": ["shop"]}])
    story.sees(A, html("Welcome", "In stock"))
    story.sees(B, html("Welcome", "Dear"))
    story.sees(C, html("New"))
    story.loses(C, "gone", status=404)
    await send()
    await send()
    assert {to: [(e.kind, e.url) for e in sent.entries] for to, (sent,) in notices.items()} == {
        "all": [("changed", A), ("changed", B), ("gone", C)],
        "match": [("changed", B)],
        "tags": [("gone", C)],
        "kinds": [("added", C), ("gone", C)],
        "words": [("changed", A)],
    }


async def test_a_long_paragraph_is_cut_down_to_its_edit(local_story, notices):
    paragraph = "Much comes before. " * 100 + "The fee is {}." + " Much comes after." * 100
    local_story.sees(A, html(paragraph.format("low")))
    send = await set_up(local_story, {"to": "x"})
    local_story.sees(A, html(paragraph.format("high")))
    await send()
    old, new = notices["x"][0].entries[0].lines
    assert "before. The fee is low. Much" in old and "before. The fee is high. Much" in new
    assert len(old) < 200 > len(new)


async def test_what_is_no_longer_kept_is_still_told(local_story, notices):
    local_story.keep = Retention(keep_versions=1, keep_events=1)
    local_story.sees(A, html("one"))
    send = await set_up(local_story, {"to": "x", "contains": "three"})
    local_story.sees(A, html("two"))
    local_story.sees(A, html("three"))
    await send()
    (((entry,), total),) = notices["x"]
    assert total == 2 and "no longer kept" in entry.note


async def test_a_digest_waits_over_runs_until_it_is_due(local_story, notices, monkeypatch):
    story = local_story
    story.sees(A, html("one"))
    began = story.now
    send = await set_up(story, {"to": "x", "digest": "1h"})
    for text, seconds in (("two", 100), ("three", 3599), ("four", 3600)):
        assert not notices
        story.sees(A, html(text))
        monkeypatch.setattr(alerts, "now", lambda seconds=seconds: began + seconds)
        await send()
    assert [entry.lines[-1] for entry in notices["x"][0].entries] == ["+two", "+three", "+four"]


@pytest.mark.parametrize(("apart", "most"), [(0.01, 1), (1, 4), (3, 11)])
async def test_a_burst_of_a_thousand_changes_is_a_few_messages(notices, monkeypatch, apart, most):
    """In virtual time, over a feed that is only a list."""

    feed = [
        Change(id=n + 1, time=datetime.fromtimestamp(n * apart, UTC), url=f"{A}{n}", kind="gone")
        for n in range(1000)
    ]
    second, after = 0, 0
    monkeypatch.setattr(alerts, "now", lambda: second)
    monkeypatch.setattr(alerts, "stored_rules", lambda _: ())
    monkeypatch.setattr(alerts, "describe_change", lambda *_: None)
    monkeypatch.setattr(
        alerts,
        "read_changes",
        lambda _, after, limit: feed[after : int(second / apart) + 1][:limit],
    )
    (target,) = alerts.alert_targets(load_settings({"alerts": [{"to": "x"}]}))
    while second < 1000 * apart + 300:
        second += 1
        for parcel in await target.due(None, after, hurry=False):
            await target.send(parcel.content)
            after = parcel.cursor
    assert len(notices["x"]) <= most and sum(notice.total for notice in notices["x"]) == 1000


async def test_alert_test_says_which_target_took_the_sample(receiver, dead_port, recrawl):
    Path("recrawl.toml").write_text(
        f'[[alerts]]\nto = "{receiver.to}"\n[[alerts]]\nto = "json://127.0.0.1:{dead_port}"\n'
    )
    done = await asyncio.to_thread(recrawl, "alert", "test", status=1)
    assert done.stdout == "alert 1 (json): sent\nalert 2 (json): cannot connect to the receiver\n"
    assert await Crawler(alerts=[{"to": receiver.to}]).test_alerts() == [
        {"alert": 1, "name": "alert 1 (json)", "sent": True, "error": None}
    ]
    assert "+ The new text." in json.loads(receiver.accepted[1].body)["message"]
    assert not Path("recrawl.db").exists()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"to": "nosuch://tok3n"}, "alert 1 .*not a URL that Apprise can use"),
        ({"to": "json://tok3n/${UNSET}"}, r"alert 1: \${UNSET} is not set"),
        ({"match": "*"}, "alert 1: say where it goes"),
        ({"to": "tok3n", "kinds": ["edited"]}, "alert 1: kinds: should be 'added'"),
        ({"to": "tok3n", "digest": 1}, "digest needs a unit"),
        ({"to": "tok3n", "contain": "x"}, "did you mean contains"),
        ({"to": "tok3n", "contains": " "}, "contains: is empty"),
        ({"to": ["tok3n"]}, "alert 1: to: "),
    ],
)
async def test_a_bad_alert_is_refused_before_anything_is_stored(table, message):
    with pytest.raises(InputError, match=message) as refused:
        await Crawler(alerts=[table]).run(NOWHERE, duration=0.01)
    assert "tok3n" not in str(refused.value) and not Path("recrawl.db").exists()


async def test_a_single_run_sends_before_it_exits(receiver, dead_port, recrawl):
    Path("recrawl.toml").write_text(
        f'webhook = "{receiver.url}"\nbudget = "50/s"\nhost_delay = 0\n'
        f'[[alerts]]\nto = "json://127.0.0.1:{dead_port}"\n[[alerts]]\nto = "{receiver.to}"\n'
    )
    async with Site({"/": prices("ten")}) as site:
        await asyncio.to_thread(recrawl, "run", "--once", site.url())
        site.pages["/"] = prices("twelve")
        await asyncio.to_thread(recrawl, "run", "--once")
    sent = [json.loads(post.body) for post in receiver.accepted]
    assert sorted(each["type"] for each in sent) == ["info", "page.added", "page.changed"]
    assert "+ Basic costs twelve." in "".join(each.get("message", "") for each in sent)
    assert "alert 1 (json) is failing" in recrawl("status").stdout
