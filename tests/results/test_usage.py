"""The command line as people type it."""

from store.facts import get_fact
from tests.results.story import A

NUMBERS = {
    "probe_share": 0.1,
    "concurrency": 3,
    "host_concurrency": 2,
    "keep_visits": 7,
    "keep_versions": 9,
    "keep_events": 50,
}


def without_crawling(monkeypatch):
    """Gives the settings of each run, which then fetches nothing."""
    runs = []

    async def crawl(db, settings, **_):
        runs.append(settings)

    monkeypatch.setattr("scheduler.api.crawler.crawl", crawl)
    monkeypatch.setattr("scheduler.cli.logs.start_logging", lambda _: None)
    return runs


def test_default_undoes_a_remembered_number(local_story, cli, monkeypatch):
    without_crawling(monkeypatch)
    local_story.add(A)
    cli("run", *(f"--{name.replace('_', '-')}={value}" for name, value in NUMBERS.items()))
    assert get_fact(local_story.db, "settings") == NUMBERS
    cli("run", *(f"--{name.replace('_', '-')}=default" for name in NUMBERS))
    assert get_fact(local_story.db, "settings") == {}
