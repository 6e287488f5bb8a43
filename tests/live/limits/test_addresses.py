"""All on loopback: every name resolves to the test's server, which is declared to be public."""

import socket
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from scheduler.live.limits import addresses
from tests.live.crawling import crawling, until_states
from tests.raw_server import RawServer, response
from tests.site import Site, html, until

NAMES = 8


@pytest.fixture(autouse=True)
def _every_name_is_loopback(monkeypatch):
    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: real("127.0.0.1", *rest))


@pytest.fixture
def public(monkeypatch):
    monkeypatch.setattr("scheduler.fetch.addresses.is_private", lambda _: False)


def many_names(site):
    return [site.url().replace("127.0.0.1", f"site{n}.test") for n in range(NAMES)]


@asynccontextmanager
async def crawling_many_names(**options):
    async with Site({"/": html("One of many")}) as site:
        options = {"budget": "1/hour", "max_rate": "1000/s", "host_delay": 0.1} | options
        async with crawling(many_names(site), **options):
            yield site


async def rate_of_first_copies(**options):
    async with crawling_many_names(**options) as site:
        await until_states(dict.fromkeys(many_names(site), "ok"))
    assert len(site.log) == 2 * NAMES  # robots.txt counts too
    return (len(site.log) - 3) / (site.log[-1].time - site.log[0].time)  # the first may be late


@pytest.mark.usefixtures("public")
async def test_many_names_on_a_public_address_share_ten_requests_a_second():
    assert await rate_of_first_copies() <= 10


@pytest.mark.usefixtures("public")
async def test_a_chosen_ceiling_holds_even_without_a_host_delay():
    assert await rate_of_first_copies(address_rate="20/s", host_delay=0) <= 20


@pytest.mark.usefixtures("public")
async def test_the_usual_ceiling_allows_what_the_host_delay_does(monkeypatch):
    monkeypatch.setattr(addresses, "_USUAL_RATE", 1e-4)
    async with crawling_many_names(host_delay=0.01) as site:
        await until_states(dict.fromkeys(many_names(site), "ok"))


async def test_loopback_is_exempt():
    async with crawling_many_names(address_rate="1/hour") as site:
        await until_states(dict.fromkeys(many_names(site), "ok"))


async def test_the_exemption_can_be_lifted():
    assert await rate_of_first_copies(address_rate="30/s", address_rate_private=True) <= 30


async def test_hosts_that_wait_for_their_address_hold_up_no_other(monkeypatch):
    monkeypatch.setattr("scheduler.fetch.addresses.is_private", lambda ip: ip != "127.0.0.1")
    async with AsyncExitStack() as stack:
        try:
            other = await stack.enter_async_context(RawServer({"/": response(b"A")}, "127.0.0.2"))
        except OSError:
            pytest.skip("this system has only one loopback address")
        site = await stack.enter_async_context(Site({"/": html("One of many")}))
        async with crawling([*many_names(site), other.url()], address_rate="1/hour", concurrency=2):
            await until(lambda: len(other.heads) > 10)
    assert len(site.log) == 1
