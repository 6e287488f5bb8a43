import ada_url
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.fetch.addresses import is_private
from scheduler.urls import (
    BadUrlError,
    host_of,
    normalise,
    origin_of,
    split_credentials,
    try_normalise,
    without_password,
)


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("HTTP://Example.COM:80/a/../b#top", "http://example.com/b"),
        ("example.com", "https://example.com/"),
        ("//example.com/a", "https://example.com/a"),
        ("example.com:8443?q", "https://example.com:8443/?q"),
        ("localhost:8000/a", "https://localhost:8000/a"),
        ("[::1]:81", "https://[::1]:81/"),
        ("Bücher.example/é?q=a b", "https://xn--bcher-kva.example/%C3%A9?q=a%20b"),
        ("пример.рф", "https://xn--e1afmkfd.xn--p1ai/"),
        ("  <https://example.com/a%2Fb&c>  ", "https://example.com/a%2Fb&c"),
        ("https://example.com/a  # a remark", "https://example.com/a"),
        ("https://ann:secret@example.com/@ann", "https://example.com/@ann"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
    ],
)
def test_urls_are_spelt_as_a_browser_would(text, url):
    assert normalise(text) == url


@pytest.mark.parametrize(
    "text",
    [
        *("", "junk", "3.5", "2024", "N/A", "not a url", "see example.com", "/a/b", "e.g."),
        *("ann@example.com", "mailto:ann@example.com", "ftp://example.com/", "file:///a"),
        *("http://", "http://a b/", "http://a..b/", "http://example.com:0/", "http://a.b:99999/"),
        *("https://a.example,2", "https://a.example/\t2", "https://a.example/ https://b.example/"),
        "https://example.com/" + "a" * 2029,
        "https://example.com/" + "é" * 400,
    ],
)
def test_junk_is_not_a_url(text):
    with pytest.raises(BadUrlError):
        normalise(text)


def test_the_longest_url_is_accepted():
    assert len(normalise("https://example.com/" + "a" * 2028)) == 2048


def test_links_are_resolved_against_their_page():
    base = "http://example.com/a/b?c"
    assert normalise("other.html", base) == "http://example.com/a/other.html"
    assert normalise("#top", base) == base
    assert try_normalise("javascript:void(0)", base) is None


def test_a_host_has_a_port_only_where_that_is_not_the_default():
    assert host_of(normalise("https://example.com:443/a:b")) == "example.com"
    assert host_of(normalise("http://example.com:443")) == "example.com:443"
    assert origin_of("http://a/b/c") == "http://a"


def test_credentials_are_handed_back_decoded():
    assert split_credentials("http://a%40b:p%3A@c.example") == ("http://c.example/", ("a@b", "p:"))


@pytest.mark.parametrize(
    "text",
    [
        "ftp://ann:secret@a",
        "http://ann:secret word@a b",
        "http://ann:se/cret@a",
        "ann:secret@a/b",
        "x,http://secret@a b",
        "//a:s@ecret@a",
    ],
)
def test_messages_show_no_password(text):
    assert "cret" not in without_password(text)


PARTS = [
    "http://",
    "https://",
    "a",
    "B",
    ".com",
    "xn--",
    "é",
    "%2e",
    "%",
    "1",
    *"./:@?#-_&' \\[]^|",
]


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(
    st.sampled_from(["", "http://a.com/"]), st.lists(st.sampled_from(PARTS) | st.text(max_size=2))
)
def test_what_is_accepted_is_normal_by_the_standard(start, parts):
    if url := try_normalise(start + "".join(parts)):
        assert ada_url.URL(url).href == url == normalise(url)
        assert "#" not in url
        assert "@" not in host_of(url)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1"),
        *("0.0.0.0", "224.0.0.1", "::", "::1", "fe80::1%eth0", "fd00::1", "fec0::1"),
        *("::ffff:127.0.0.1", "64:ff9b::10.0.0.1", "2002:7f00:1::"),
    ],
)
def test_private_addresses(address):
    assert is_private(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800::1", "64:ff9b::93.184.216.34"])
def test_public_addresses(address):
    assert not is_private(address)
