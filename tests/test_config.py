import json
import math
from pathlib import Path

import pytest

from scheduler.config import database_target, load_settings, worth_remembering
from scheduler.errors import InputError

TOML = """\
# Café pages
budget = "5000/day"
host-delay = "2s"

[hosts."bücher.example"]
select = "main"
"""


def write(text, encoding="utf-8"):
    Path("recrawl.toml").write_bytes(text.encode(encoding))


def test_flags_beat_the_environment_then_the_file_then_the_last_run(monkeypatch):
    write('policy = "nutch"\norder = "random"\nobjective = "age"')
    monkeypatch.setenv("RECRAWL_POLICY", "proportional")
    monkeypatch.setenv("RECRAWL_ORDER", "purely-random")
    last_run = {"policy": "optimal", "objective": "freshness", "budget": 2.0}
    settings = load_settings({"policy": "uniform", "budget": None}, None, last_run)
    assert (settings.policy, settings.order, settings.objective) == (
        "uniform",
        "purely-random",
        "age",
    )
    assert (settings.budget, settings.host_delay) == (2.0, 1.0)


def test_default_undoes_a_remembered_setting():
    assert load_settings({"budget": "default"}, None, {"budget": 2.0}).budget is None


def test_only_choices_are_remembered_and_never_secrets():
    given = {
        "max_interval": "none",
        "budget": "2/s",
        "webhook": "http://127.0.0.1/token",
        "allow_private": True,
        "duration": "1s",
        "hosts": {"a.example": {"password": "secret"}},
    }
    stored = json.dumps(worth_remembering(load_settings(given)), allow_nan=False)
    assert json.loads(stored) == {"budget": 2.0, "max_interval": "none"}
    assert load_settings({}, None, json.loads(stored)).max_interval == math.inf


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TOML, "utf-8"),
        (TOML, "utf-8-sig"),
        (TOML, "utf-16"),
        (TOML, "cp1252"),
        (TOML.replace("\n", "\r\n"), "utf-8"),
        (TOML.replace("\n", "\r"), "utf-8"),
        (TOML.upper().replace("MAIN", "main").replace("HOST-DELAY", "Host_Delay"), "utf-8"),
        (TOML.replace("bücher.example", "https://xn--bcher-kva.example:443/"), "utf-8"),
    ],
)
def test_every_ordinary_spelling_of_the_file_means_the_same(text, encoding):
    write(text, encoding)
    settings = load_settings({})
    assert (settings.budget * 86_400, settings.host_delay) == pytest.approx((5000, 2))
    assert settings.for_host("xn--bcher-kva.example").select == ("main",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budget = 5000", "recrawl.toml: budget needs a unit"),
        ("budget = 5000/day", r"not valid TOML.*line 1"),
        ('budgit = "5/s"', "recrawl.toml: budgit: no such setting; did you mean budget"),
        ('allow_host = "a"', "use --allow-host or RECRAWL_ALLOW_HOST"),
        ("colour = 1", "colour: no such setting; see the reference"),
        ('user_agent = "Büro"', "one line of ASCII"),
        ('[hosts."a.example"]\ndelai = 1', "did you mean delay"),
        ('[hosts."a.example"]\nhost_delay = 1', "write delay"),
        ('[hosts."a.example"]\ndelay = 1\nbudget = "5/s"', "budget .* move it above"),
        ('policy = "best"', "recrawl.toml: policy: should be 'uniform'"),
        ("probe_share = 1.5", "probe_share: should be less than 1"),
        ("host_delay = true", "host_delay"),
        ("keep_events = true", "keep_events: should be a number, not true or false"),
        ('keep_events = "all"', "keep_events: 'all' is not a whole number"),
        ('probe_share = "5%"', "probe_share: '5%' is not a number, like 0.05"),
        ('save_up = "1d"\nSave-Up = "2d"', "given twice"),
        ("[hosts.example.org]\ndelay = 1", "name in quotes"),
        ('[hosts."a.example"]\nignore = "("', "not a regular expression"),
        ('[hosts."a.example"]\npassword = "${NOT_SET}"', "NOT_SET. is not set"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(text, message):
    write(text)
    with pytest.raises(InputError, match=message):
        load_settings({})


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("RECRAWL_HOST_DELAY", "soon")
    with pytest.raises(InputError, match=r"^RECRAWL_HOST_DELAY: "):
        load_settings({})


def test_credentials_come_from_the_environment_and_are_never_shown(monkeypatch):
    write('[hosts."a.example"]\nheaders = { Authorization = "Bearer ${TOKEN}" }')
    monkeypatch.setenv("TOKEN", "hunter2")
    monkeypatch.setenv("RECRAWL_HOSTS", '{"a.example": {"password": "hunter3"}}')
    settings = load_settings({})
    host = settings.for_host("a.example")
    assert host.headers["Authorization"].get_secret_value() == "Bearer hunter2"
    assert host.password.get_secret_value() == "hunter3"
    assert "hunter" not in repr(settings)


def test_the_database_is_named_by_flag_environment_file_or_default(monkeypatch):
    assert database_target(None) == "recrawl.db"
    write('db = "file.db"')
    assert database_target(None) == "file.db"
    monkeypatch.setenv("RECRAWL_DB", "environment.db")
    assert (database_target(None), database_target("flag.db")) == ("environment.db", "flag.db")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("crawl.db", "site/crawl.db"),
        ("/data/crawl.db", "/data/crawl.db"),
        ("~/crawl.db", "~/crawl.db"),
        ("postgresql://me:${WORD}@localhost/crawl", "postgresql://me:secret@localhost/crawl"),
    ],
)
def test_a_file_names_the_same_database_from_any_folder(monkeypatch, written, meant):
    monkeypatch.setenv("WORD", "secret")
    Path("site").mkdir()
    Path("site/recrawl.toml").write_text(f'db = "{written}"')
    assert database_target(None, "site/recrawl.toml") == meant


def test_a_port_to_serve_on_needs_no_quotes():
    write("serve = 8080")
    assert load_settings({}).serve == "8080"


def test_a_named_file_must_exist():
    with pytest.raises(InputError, match=r"other\.toml"):
        load_settings({}, "other.toml")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ('budget =\u00a0 "12/day"', "no-break space"),
        ('\u00a0budget = "12/day"', "no-break space"),
        ('budget = "12/day"\u202f', "narrow no-break space"),
        ("budget = “12/day”", "left double quotation mark"),
    ],
)
def test_a_character_that_only_looks_right_is_named(tmp_path, line, name):
    (tmp_path / "recrawl.toml").write_text(f"# ours\n{line}")
    with pytest.raises(InputError, match=f"line 2, .* a {name} "):
        load_settings({})


def test_a_host_table_with_a_path_warns_once_that_it_covers_the_host(tmp_path, caplog):
    tables = '[hosts."paths.test/docs/"]\ndelay = 3\n[hosts."https://bare.test/"]\ndelay = 4\n'
    (tmp_path / "recrawl.toml").write_text(tables)
    assert (
        load_settings({}).hosts.keys()
        == load_settings({}).hosts.keys()
        == {"paths.test", "bare.test"}
    )
    (warning,) = caplog.messages
    assert "whole host paths.test" in warning
    assert '[[rules]] with match = "*://paths.test/docs/*"' in warning
