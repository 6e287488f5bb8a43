import asyncio
import base64
import json
import logging
import socket
from contextlib import asynccontextmanager, suppress
from itertools import pairwise
from pathlib import Path

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from scheduler.errors import InputError
from scheduler.notify import courier
from scheduler.notify.delivery import deliver, start_cursors
from scheduler.notify.webhook import WebhookTarget, check_webhook
from scheduler.results.status import read_status
from scheduler.settings import Settings
from store.facts import get_fact
from store.run.retention import Retention
from store.running import run_lock
from tests.notify.receiver import SECRET, Receiver
from tests.raw_server import Proxy
from tests.site import until
from tests.story import A, html


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(courier, "FIRST_BACKOFF", 0.02)
    monkeypatch.setattr(courier, "POLL_INTERVAL", 0.01)


@pytest.fixture
async def receiver():
    async with Receiver() as receiver:
        yield receiver


@asynccontextmanager
async def delivering(db, url, secret=SECRET, **settings):
    chosen = Settings(webhook=url, webhook_secret=secret, **settings)
    await start_cursors(db, chosen)
    task = asyncio.create_task(deliver(db, chosen))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


def change(story, times):
    for _ in range(times):
        story.sees(A, html(story.now))


async def test_new_changes_arrive_in_order_and_signed(story, receiver, cli):
    change(story, 1)
    async with delivering(story.db, receiver.url):
        change(story, 3)
        await until(lambda: len(receiver.accepted) == 3)

    messages = [Webhook(SECRET).verify(post.body, post.headers) for post in receiver.accepted]
    assert [message["data"] for message in messages] == cli("changes", "--after", 1).rows
    assert {message["type"] for message in messages} == {"page.changed"}
    first = receiver.accepted[0]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(first.body.replace(b"one", b"two"), first.headers)


async def test_a_refused_change_is_sent_again_ever_more_slowly_and_holds_back_the_next(
    local_story, receiver
):
    receiver.answers = [500, 404, "drop", 302]
    async with delivering(local_story.db, receiver.url):
        change(local_story, 2)
        await until(lambda: len(receiver.accepted) == 2)

    assert [post.id for post in receiver.posts] == [1] * 5 + [2]
    assert len({post.headers["webhook-id"] for post in receiver.posts}) == 2
    waits = [after.time - before.time for before, after in pairwise(receiver.posts[:5])]
    assert all(wait >= 0.015 * 2**attempt for attempt, wait in enumerate(waits))


async def test_a_message_that_is_refused_for_good_is_skipped_and_shown(story, receiver):
    settings = Settings(webhook=receiver.url)
    await start_cursors(story.db, settings)
    change(story, 4)
    receiver.answers = [400, 400, 400, 413, 204, 422]
    await deliver(story.db, settings, follow=False)

    assert [post.id for post in receiver.posts] == [1, 1, 1, 2, 3, 4, 4]
    (warning,) = read_status(story.db)["warnings"]
    assert warning["code"] == "webhook-skipped"
    assert (
        "(the receiver answered 413), and skipped 2 changes: the last was id 2"
        in warning["message"]
    )


async def test_a_single_pass_ends_at_a_failure_and_the_next_goes_on(local_story, receiver):
    settings = Settings(webhook=receiver.url)
    await start_cursors(local_story.db, settings)
    change(local_story, 2)
    receiver.answers = [204, 401]
    await deliver(local_story.db, settings, follow=False)
    assert [w["code"] for w in read_status(local_story.db)["warnings"]] == ["webhook-failing"]
    await deliver(local_story.db, settings, follow=False)
    assert [post.id for post in receiver.accepted] == [1, 2]
    assert not read_status(local_story.db)["warnings"]


async def test_a_silent_receiver_times_out_and_retry_after_is_obeyed(local_story, receiver):
    receiver.answers = ["hang", 429]
    async with delivering(local_story.db, receiver.url, timeout=0.5):
        change(local_story, 1)
        await until(lambda: receiver.accepted)
    assert receiver.accepted[0].time - receiver.posts[1].time >= 1


async def test_a_restart_goes_on_from_the_stored_cursor(story, receiver):
    receiver.answers = [204, 204, "hang"]
    async with delivering(story.db, receiver.url):
        change(story, 4)
        await until(lambda: len(receiver.posts) == 3)
    change(story, 1)
    async with delivering(story.db, receiver.url):
        await until(lambda: len(receiver.accepted) == 5)
    assert [post.id for post in receiver.posts] == [1, 2, 3, 3, 4, 5]


@pytest.mark.parametrize(("grace", "ends_by_itself"), [(60, False), (0, True)])
async def test_an_end_waits_for_the_post_on_its_way_and_starts_no_other(
    local_story, receiver, monkeypatch, grace, ends_by_itself
):
    monkeypatch.setattr(WebhookTarget, "grace", grace)
    settings, unhurried = Settings(webhook=receiver.url), asyncio.Event()
    await start_cursors(local_story.db, settings)
    change(local_story, 2)
    receiver.answers = ["slow"]
    task = asyncio.create_task(deliver(local_story.db, settings, unhurried=unhurried))
    await until(lambda: receiver.posts)
    if ends_by_itself:
        unhurried.set()
    task.cancel()
    await asyncio.wait([task])
    assert [post.id for post in receiver.accepted] == [1]
    await deliver(local_story.db, settings, follow=False)
    assert [post.id for post in receiver.posts] == [1, 2]


async def test_the_receiver_is_told_what_retention_dropped(local_story, receiver):
    await start_cursors(local_story.db, Settings(webhook=receiver.url))
    local_story.keep = Retention(keep_events=1)
    change(local_story, 3)
    async with delivering(local_story.db, receiver.url):
        await until(lambda: len(receiver.accepted) == 2)
    gap = json.loads(receiver.accepted[0].body)
    assert (gap["type"], gap["data"]) == ("feed.gap", {"first_id": 1, "last_id": 2})
    assert receiver.accepted[1].id == 3


async def test_a_dead_receiver_shows_in_status_and_gives_nothing_away(local_story, caplog):
    caplog.set_level(logging.DEBUG, "recrawl")
    db = local_story.db
    with socket.socket() as closed, run_lock(db):
        closed.bind(("127.0.0.1", 0))
        url = f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/tok3n"
        async with delivering(db, url):
            change(local_story, 2)
            await until(lambda: get_fact(db, "webhook")["error"])
            (warning,) = read_status(db)["warnings"]

    assert "cannot connect" in caplog.text and "2 changes waiting" in warning["message"]
    stored = b"".join(path.read_bytes() for path in Path().iterdir()).decode("latin-1")
    for secret in ("hunter2", "tok3n", "127.0.0.1", SECRET[6:]):
        assert secret not in caplog.text + stored


async def test_a_password_in_the_url_and_a_plain_secret_are_used(local_story, receiver):
    async with delivering(local_story.db, receiver.url.replace("//", "//me:p%40ss@"), "plain!"):
        change(local_story, 1)
        await until(lambda: receiver.accepted)
    post = receiver.accepted[0]
    assert post.headers["Authorization"] == "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert Webhook(b"plain!").verify(post.body, post.headers)["type"] == "page.added"


@pytest.mark.parametrize(
    ("url", "secret"),
    [("tok3n", None), ("ftp://a.test/tok3n", None), ("https://a.test/", "whsec_tok3n!")],
)
def test_what_can_never_work_is_refused_without_repeating_it(url, secret):
    with pytest.raises(InputError, match="the webhook") as refused:
        check_webhook(Settings(webhook=url, webhook_secret=secret))
    assert "tok3n" not in str(refused.value)


async def one_post(story, receiver, secret=SECRET):
    async with delivering(story.db, receiver.url, secret):
        change(story, 1)
        await until(lambda: receiver.accepted)
    return receiver.accepted[0]


@pytest.mark.parametrize("through_proxy", [False, True])
async def test_no_login_is_taken_from_netrc(
    local_story, receiver, tmp_path, monkeypatch, through_proxy
):
    netrc = tmp_path / ".netrc"
    netrc.write_text("machine 127.0.0.1 login me password hunter2\ndefault login a password b\n")
    netrc.chmod(0o600)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NETRC", str(netrc))
    async with Proxy() as proxy:
        if through_proxy:
            monkeypatch.setenv("http_proxy", f"http://{proxy.host}")
        post = await one_post(local_story, receiver)
    assert "Authorization" not in post.headers
    assert [b"Authorization" in head for head in proxy.heads] == [False] * through_proxy


@pytest.mark.parametrize(("no_proxy", "logins"), [("", [True]), ("127.0.0.0/8", [])])
async def test_the_crawls_proxy_rules_apply(local_story, receiver, monkeypatch, no_proxy, logins):
    async with Proxy() as proxy:
        monkeypatch.setenv("ALL_PROXY", f"ann:pw@{proxy.host}")
        monkeypatch.setenv("no_proxy", no_proxy)
        post = await one_post(local_story, receiver)
    assert [b"Proxy-Authorization: Basic YW5uOnB3" in head for head in proxy.heads] == logins
    assert "Proxy-Authorization" not in post.headers


async def test_a_bare_base64_secret_signs_as_text_and_as_a_key(local_story, receiver):
    secret = SECRET.removeprefix("whsec_")
    post = await one_post(local_story, receiver, secret=secret)
    signatures = post.headers["webhook-signature"].split(" ")
    for key, signature in zip((secret.encode(), secret), signatures, strict=True):
        assert Webhook(key).verify(post.body, post.headers | {"webhook-signature": signature})


@pytest.mark.parametrize("secret", ["mysecret", "0123456789abcdef" * 4])
async def test_a_word_or_a_hexadecimal_secret_signs_once(local_story, receiver, secret):
    post = await one_post(local_story, receiver, secret=secret)
    assert " " not in post.headers["webhook-signature"]
    assert Webhook(secret.encode()).verify(post.body, post.headers)
