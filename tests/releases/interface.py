"""All that a program can rely on, as facts of one line each, found by using the product.

Each part runs in an empty folder with a release's crawl in `recrawl.db`, and the site at hand.
"""

import dataclasses
import inspect
import json
import re
import tempfile
import time
import typing
import urllib.request
from contextlib import chdir
from pathlib import Path

import pytest
import typer
from prometheus_client.parser import text_string_to_metric_families

import scheduler
from scheduler.cli.main import app
from tests.releases import stored, web
from tests.releases.driving import attempt, in_background, json_lines, printed, wait_for

TERMS = f"{web.SHOP}/terms"

# Values that each setting takes, in a flag, a variable, the file and `Crawler`.
SETTINGS = {
    "budget": ["5000/day", "100/s", "60/min", "500/hour", "651/7d", "default"],
    "policy": ["optimal", "uniform", "proportional", "optimal-point", "nutch", "stormcrawler"],
    "objective": ["freshness", "age"],
    "order": ["fixed", "random", "purely-random"],
    "sync_points": ["even", "start", "mostly-start"],
    "sync_period": ["1d", "2h"],
    "save_up": ["0", "2w"],
    "first_pass": ["now", "paced"],
    "max_interval": ["7d", "none"],
    "probe_share": [0.1, 0],
    "seed": [1],
    "max_rate": ["200/s"],
    "host_delay": ["500ms", "1.5s", 0],
    "host_concurrency": [2],
    "concurrency": [10],
    "user_agent": ["acme-index/1.0 (+https://example.com/bot)"],
    "timeout": ["30s"],
    "max_size": ["500kB", "10MB"],
    "compare": ["main", "text", "bytes"],
    "allow_private": [True],
    "keep_visits": [10],
    "keep_versions": [2],
    "keep_events": [1000],
    "lease": ["10m"],
    "duration": ["1s"],
    "webhook": [f"{web.SHOP}/hook"],
    "webhook_secret": ["whsec_c2VjcmV0", "plain words"],
    "log_format": ["text", "json"],
}
HOST_TABLE = (
    *('delay = "5s"', "concurrency = 2", 'compare = "text"', 'select = "nav"'),
    *('exclude = ["p"]', "ignore = ['fee']", 'headers = { X-Key = "${HOME}" }'),
    'username = "reader"\npassword = "${HOME}"',
)
JSON_COMMANDS = (
    *("status", "status --since 5200w", "pages --sort rate --reverse --limit 50", "changes"),
    *(f"explain {TERMS}", f"diff {TERMS} --context 1", f"diff {web.SHOP}/data.json"),
    *("ab --show 1", "ab --policy uniform,optimal --budget 100/day --dry-run"),
    *("model --ratio 1 --spread 0.5 --policy proportional", "plan --budget 100/day"),
    "plan --rates rates.csv --target-freshness 0.999 --host-delay 1h",
    "simulate --pages 20 --hosts 2 --mean-rate 1/day --spread 1 --bulk 0.2 --spells 2d --drift 5d"
    " --budget 20/day --duration 6d --warmup 1d --seeds 2 --seed 1 --probe-share 0.2"
    " --policy uniform,optimal --last-modified",
    "simulate --rates rates.csv --known-rates --duration 5d --seeds 2 --policy uniform,nutch",
    *("db backup backup.db", "db copy recrawl.db copy.db"),
    *(f"add {web.SHOP}/more --weight 3", f"remove {web.SHOP}/more"),
)
ROUTES = (
    *("/?since=1d", "/pages?q=terms&state=ok&sort=rate&part=1", f"/page?url={TERMS}&version=2"),
    *("/hosts?q=127&sort=name&part=1", "/changes?before=9", "/experiments?id=1"),
    *("/api/status", "/api/status?since=5200w", "/healthz", "/metrics", "/static/style.css"),
    "/charts/freshness",
)
MOCK = (
    "mock --urls urls.txt --pages 4 --hosts 2 --mean-rate 1/s --spread 1 --speed 2 --noise 0.5"
    " --validators both --page-size 2kB --latency 1ms --crawl-delay 1s --log log.csv"
    " --truth truth.csv --json"
)
_KINDS = {bool: "a boolean", int: "a number", float: "a number", str: "text"}


def fields(subject, value, path="", *, kinds=True):
    """The fields of a JSON value. Leave `kinds` out where timing may make one null."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield f"{subject} has {path}.{key}"
            yield from fields(subject, each, f"{path}.{key}", kinds=kinds)
    elif isinstance(value, list):
        for each in value:
            yield from fields(subject, each, f"{path}[]", kinds=kinds)
    elif kinds and value is not None:
        yield f"{subject} gives {path} as {_KINDS[type(value)]}"


def commands(site, command=None, name="recrawl"):
    command = command or typer.main.get_command(app)
    yield f"{name} needs {sum(each.required for each in command.params)} arguments"
    positional = [each for each in command.params if each.param_type_name == "argument"]
    for place, each in enumerate(positional, 1):
        yield f"{name} takes {'many values' if each.nargs < 0 else 'a value'} in place {place}"
    for each in command.params:
        if each not in positional:
            for spelling in (*each.opts, *each.secondary_opts):
                yield f"{name} {spelling} {'is a switch' if each.is_flag else 'takes a value'}"
                if each.multiple:
                    yield f"{name} {spelling} may be repeated"
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from commands(site, subcommand, f"{name} {word}")
    if name == "recrawl":
        yield from (f"recrawl {flag} works" for flag in ("-h", "--help") if printed(flag))


def settings(site):
    """`run` reads its settings before it finds that there is no crawl, so its error tells."""

    def passes(*words, **variables):
        return "absent.db" in attempt("run", "--db", "absent.db", *words, **variables).err

    for turn in range(max(map(len, SETTINGS.values()))):
        chosen = {key: values[turn] for key, values in SETTINGS.items() if turn < len(values)}
        Path("all.toml").write_text("\n".join(f"{k} = {json.dumps(v)}" for k, v in chosen.items()))
        flags = [
            f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}")
            for key, value in chosen.items()
            if key != "webhook_secret"
        ]
        variables = {f"RECRAWL_{key.upper()}": str(value) for key, value in chosen.items()}
        options = {k: v for k, v in chosen.items() if k not in ("duration", "log_format")}
        scheduler.Crawler("absent.db", **options)
        yield from (f"Crawler takes {key}={value!r}" for key, value in options.items())
        if passes(*flags):
            yield from (f"run takes {flag}" for flag in flags)
        if passes("--config", "all.toml"):
            yield from (f"the file takes {key} = {value}" for key, value in chosen.items())
        if passes(**variables):
            yield from (f"{name} may be {value}" for name, value in variables.items())

    # An unknown variable is ignored, so one that is refused has been read.
    for key in (*SETTINGS, "hosts", "serve", "config"):
        variables = {"RECRAWL_WEBHOOK": f"{web.SHOP}/hook", f"RECRAWL_{key.upper()}": "whsec_é:é"}
        if not passes(**variables):
            yield f"RECRAWL_{key.upper()} is read"
    if "absent.db" in attempt("status", RECRAWL_DB="absent.db").err:
        yield "RECRAWL_DB is read"
    Path("db.toml").write_text('db = "absent.db"\nserve = "127.0.0.1:0"')
    if "absent.db" in attempt("status", "--config", "db.toml").err:
        yield "the file takes db"
    if attempt("explain", TERMS, "--db", "recrawl.db", "--config", "db.toml").status == 0:
        yield "the file takes serve"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("builtins.print", lambda *_, **__: 1 / 0)
        try:
            attempt("--version", RECRAWL_TRACEBACK="1")
        except ZeroDivisionError as error:
            if error.__context__ is None:  # and not raised again, in printing the one line
                yield "RECRAWL_TRACEBACK is read"

    for lines in HOST_TABLE:
        Path("host.toml").write_text(f'[hosts."{web.SHOP.removeprefix("http://")}"]\n{lines}')
        shown = attempt("show", TERMS, "--text", "--config", "host.toml", HOME="secret")
        yield f"a host's {lines!r} gives status {shown.status} and {shown.out.decode()[:40]!r}"


def outputs(site):
    Path("rates.csv").write_text("page,change_rate_per_day,weight,host\na,1,1,x\nb,9,2,x\n")
    for line in JSON_COMMANDS:
        for value in json_lines(*line.split()):
            yield from fields(f"`{line.partition(' --')[0]} --json`", value)
    for line in ("pages --csv", "export --trace -"):
        header = printed(*line.split()).decode().splitlines()[0]
        yield from (
            f"`{line}` has {name} in column {n}" for n, name in enumerate(header.split(","))
        )
    records = re.findall(rb"(?m)^WARC-(?:Type|Profile): \S+", printed("export", "--warc", "-"))
    yield from (f"`export --warc` has {record.decode()}" for record in records)
    if b"<svg" in printed("report", "-o", "-", "--experiment", "1"):
        yield "`report` draws charts"


def _get(url, **headers):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, headers=headers), timeout=90) as reply:
        return reply.headers.get_content_type(), reply.read().decode()


def dashboard(site):
    def address():
        said = Path("serve.out").read_text() + Path("serve.err").read_text()
        return re.search(r"http://127\.0\.0\.1:\d+(?=\D)", said)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECRAWL_ALLOW_HOST", "board.test")
        with in_background("serve", "127.0.0.1:0"):
            base = wait_for(address)[0]
            replies = {route: _get(base + route, Host="board.test") for route in ROUTES}
    yield "RECRAWL_ALLOW_HOST is read"
    for route, (kind, body) in replies.items():
        yield f"GET {route} answers {kind}"
        if kind == "application/json":
            yield from fields(f"GET {route.partition('?')[0]}", json.loads(body))
    for family in text_string_to_metric_families(replies["/metrics"][1]):
        for sample in family.samples:
            labels = [k if k == "version" else f"{k}={v}" for k, v in sorted(sample.labels.items())]
            yield f"{sample.name}{{{','.join(labels)}}} is a {family.type}"


def webhook_and_log(site):
    # As after retention, so that the receiver hears of a gap before the last event.
    stored.execute("recrawl.db", "DELETE FROM events WHERE id < (SELECT max(id) FROM events)")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECRAWL_WEBHOOK_SECRET", "secret")
        with in_background("run", "--webhook", f"{site.url}/hook", "--log-format", "json"):
            wait_for(lambda: len(site.messages) >= 2)
            time.sleep(0.5)
    for headers, message in site.messages[:2]:
        yield from fields(f"the webhook's {message['type']}", message)
        names = [name.lower() for name in headers]
        yield from (f"the webhook sends {name}" for name in names if name.startswith("webhook-"))
    for line in Path("run.err").read_text().splitlines():
        yield from fields("a log line", json.loads(line), kinds=False)


def mock(site):
    with in_background(*MOCK.split()):
        url = wait_for(lambda: Path("urls.txt").exists() and Path("urls.txt").read_text().split())[
            0
        ]
        base = re.match(r"http://[^/]+", url)[0]
        _get(url)
        for route in ("/", "/robots.txt", "/sitemap.xml"):
            yield f"the mock's {route} answers {_get(base + route)[0]}"
        truth = json.loads(_get(f"{base}/_mock/truth?since=0&blocks=2")[1])
    yield from fields("/_mock/truth", truth, kinds=False)
    yield from fields("`mock --json`", json.loads(Path("mock.out").read_text()), kinds=False)
    for name in ("log.csv", "truth.csv"):
        header = Path(name).read_text().splitlines()[0]
        yield from (f"the mock's {name} has {column}" for column in header.split(","))


def demo(site):
    with in_background("demo", "--duration", "5s", "--json") as process:
        assert process.wait(150) == 0, Path("demo.err").read_text()
    yield from fields("`demo --json`", json.loads(Path("demo.out").read_text()), kinds=False)


def python_names(site):
    for name in scheduler.__all__:
        yield from describe(name, getattr(scheduler, name))
    results = {
        "expected_freshness": scheduler.expected_freshness(1.0, spread=2),
        "expected_age": scheduler.expected_age(1.0, order="random"),
        "allocate": scheduler.allocate([1, 2, 3, 4, 5], budget=5).freshness,
        "estimate_rate": scheduler.estimate_rate([6, 4, 3, 7], [True, False, True, False]),
    }
    yield from (f"{name} gives {value:.5f}" for name, value in results.items())


def describe(name, thing):
    yield f"{name} exists"
    if typing.is_typeddict(thing):
        for key, kind in typing.get_type_hints(thing).items():
            yield f"{name} has the key {key}"
            for inner in filter(typing.is_typeddict, (kind, *typing.get_args(kind))):
                yield from describe(f"{name}.{key}", inner)
    elif inspect.isclass(thing) and issubclass(thing, Exception):
        yield from (f"{name} is a {base.__name__}" for base in thing.__mro__[1:-2])
    elif inspect.isclass(thing):
        yield from _parameters(name, thing)
        if dataclasses.is_dataclass(thing):
            yield from (f"{name} has the field {each.name}" for each in dataclasses.fields(thing))
        for member, value in inspect.getmembers(thing, inspect.isfunction):
            if not member.startswith("_") or member in ("__aenter__", "__aexit__"):
                yield from describe(f"{name}.{member}", value)
    else:
        awaited, iterated = inspect.iscoroutinefunction(thing), inspect.isasyncgenfunction(thing)
        yield f"{name} is {'awaited' if awaited else 'iterated' if iterated else 'called'}"
        yield from _parameters(name, thing)


def _parameters(name, function):
    needed = []
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind is each.VAR_POSITIONAL:
            yield f"{name} takes many values from place {place}"
        elif each.kind is not each.VAR_KEYWORD:  # `settings` tries those of Crawler
            if each.kind is not each.KEYWORD_ONLY:
                yield f"{name} takes {each.name} in place {place}"
            if each.kind is not each.POSITIONAL_ONLY:
                yield f"{name} takes {each.name} by name"
            if each.default is each.empty:
                needed.append(each.name)
            else:
                yield f"{name} has the default {each.name}={each.default!r}"
    yield f"{name} needs only ({', '.join(sorted(needed))})"


PARTS = (commands, settings, outputs, dashboard, webhook_and_log, mock, demo, python_names)


def observe(part, release):
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(scratch),
        web.Web() as site,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in site.environment.items():
            patch.setenv(name, value)
        stored.restore(release, "recrawl.db")
        # A host's pause is shown only while it lasts.
        pause = f"UPDATE hosts SET paused_until = {time.time() + 3600} WHERE paused_until"
        stored.execute("recrawl.db", pause)
        return set(part(site))


def recorded(part, release):
    lines = (stored.RECORDED / release / "interface.txt").read_text("utf-8").splitlines()
    prefix = f"{part.__name__}: "
    return {line.removeprefix(prefix) for line in lines if line.startswith(prefix)}


def record(release):
    lines = [f"{p.__name__}: {fact}\n" for p in PARTS for fact in sorted(observe(p, release))]
    (stored.RECORDED / release / "interface.txt").write_text("".join(lines), "utf-8")
