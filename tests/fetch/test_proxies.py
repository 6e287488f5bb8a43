import pytest
from yarl import URL

from scheduler.fetch.proxies import Proxies


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("10.0.0.0/8", "10.1.2.3", True),
        ("10.0.0.0/8", "11.1.2.3", False),
        ("a.test 10.1.2.200/24", "10.1.2.3:8080", True),
        ("2.3", "10.1.2.3", False),
        ("10.0.0.0/8", "[fd00::1]", False),
        ("fd00::/8", "[fd00::1]", True),
        ("::1", "[0::1]:81", True),
        ("[::1]:81", "[::1]:81", True),
        ("10.0.0.0/99,/", "10.0.0.1", False),
        ("A.test", "www.a.test.", True),
        (".a.test.", "a.test", True),
        ("*.a.test", "www.a.test", True),
        ("a.test", "aa.test", False),
        ("a.test:8080", "a.test:8080", True),
        ("a.test:8080", "a.test", False),
        ("*", "a.test", True),
        (".", "a.test", False),
    ],
)
def test_no_proxy_is_read_as_curl_reads_it(monkeypatch, no_proxy, host, direct):
    monkeypatch.setenv("http_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert (Proxies().for_url(URL(f"http://{host}/")) is None) is direct
