"""The command line as people type it."""

from pathlib import Path

from store.facts import get_fact
from store.schema import sources
from tests.story import A, html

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

    monkeypatch.setattr("scheduler.actions.run.fetch_pages", crawl)
    monkeypatch.setattr("scheduler.cli.logs.start_logging", lambda _: None)
    return runs


def test_default_undoes_a_remembered_number(local_story, cli, monkeypatch):
    without_crawling(monkeypatch)
    local_story.add(A)
    cli("run", *(f"--{name.replace('_', '-')}={value}" for name, value in NUMBERS.items()))
    assert get_fact(local_story.db, "settings") == NUMBERS
    cli("run", *(f"--{name.replace('_', '-')}=default" for name in NUMBERS))
    assert get_fact(local_story.db, "settings") == {}


def test_only_commands_that_fetch_need_the_secrets(local_story, cli, monkeypatch):
    runs = without_crawling(monkeypatch)
    local_story.sees(A, html("Price 10", "Sale"))
    local_story.sees(A, html("Price 12", "Sale"))
    local_story.plans(A, 0.01, 60, local_story.now)
    Path("recrawl.toml").write_text(
        'webhook = "http://127.0.0.1/${TOKEN}"\nwebhook_secret = "${TOKEN}"\n'
        '[hosts."a.test"]\nignore = "Sale"\nusername = "me"\npassword = "${TOKEN}"\n'
        'headers = { X-Key = "${TOKEN}" }'
    )
    text = cli("show", A, "--text").out
    assert "Price 12" in text and "Sale" not in text
    for line in (
        f"diff {A}",
        f"explain {A}",
        "report",
        "plan --budget 5/day",
        "simulate --pages 2 --duration 1d --seeds 1",
        "ab --policy uniform,optimal --dry-run",
    ):
        cli(*line.split())
    for line in ("run", "ab --policy uniform,optimal"):
        assert "${TOKEN} is not set" in cli(*line.split(), status=2).err

    monkeypatch.setenv("TOKEN", "hunter2")
    cli("run")
    (settings,) = runs
    assert settings.webhook.get_secret_value() == "http://127.0.0.1/hunter2"
    assert settings.webhook_secret.get_secret_value() == "hunter2"
    assert settings.for_host("a.test").password.get_secret_value() == "hunter2"


def test_the_duration_comes_from_the_flag_or_else_the_file(local_story, cli, monkeypatch):
    runs = without_crawling(monkeypatch)
    local_story.add(A)
    Path("recrawl.toml").write_text('duration = "1m"')
    for flags in ((), ("--duration", "2s"), ("--duration", "default")):
        cli("run", *flags)
    assert [settings.duration for settings in runs] == [60, 2, None]


def test_what_is_stored_can_be_read_after_the_last_page_is_removed(story, cli):
    story.sees(A, html("Price 10"))
    story.sees(A, html("Price 12"))
    cli("remove", A)
    assert [event["kind"] for event in cli("changes").rows] == ["added", "changed"]
    assert "Price 12" in cli("show", A).out
    assert "+Price 12" in cli("diff", A).out
    assert cli("explain", A, "--json").json["state"] == "removed"
    assert "has no pages" in cli("status", status=2).err


def test_slips_get_their_remedy(cli):
    assert cli("stauts", status=2).err.endswith("Did you mean 'status'?\n")
    for flags in (("--db", "a.db"), ("--db=a.db",)):
        assert "--db goes after the command" in cli(*flags, "status", status=2).err


def test_h_asks_for_help(cli):
    for command in ((), ("run",), ("db", "backup")):
        assert cli(*command, "-h").out == cli(*command, "--help").out


def test_a_failing_source_is_named_once(local_story, cli):
    url = "https://a.test/map.xml"
    local_story.sees(A, html("a"))
    cli("add", "--sitemap", url)
    with local_story.db.write() as connection:
        connection.execute(sources.update().values(error=f"{url}: HTTP 404"))
    assert f"sitemap {url}: HTTP 404" in cli("status").out
    assert f"{url} cannot be read: HTTP 404" in cli("report", "-o", "-").out


def test_a_table_that_just_misses_its_host_is_pointed_out(local_story, cli, monkeypatch):
    without_crawling(monkeypatch)
    said = []
    monkeypatch.setattr(
        "scheduler.actions.before_fetching.log.warning", lambda _, *names: said.append(names)
    )
    local_story.add(*(f"https://{host}/" for host in ("www.a.test", "b.test:8443", "c.test")))
    tables = ("a.test", "b.test", "c.test", "www.c.test", "elsewhere.test")
    Path("recrawl.toml").write_text("".join(f'[hosts."{name}"]\ndelay = 5\n' for name in tables))
    cli("run")
    assert said == [("a.test", "www.a.test"), ("b.test", "b.test:8443")]
