"""The manual's examples run against a site on loopback, and its links lead somewhere."""

import asyncio
import importlib.util
import itertools
import logging
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import typer

from scheduler import Crawler
from scheduler.cli.main import app, main
from scheduler.config import load_settings
from tests.command import COMMAND
from tests.site import Site, html, running, until
from tests.views.crawls import dashboard

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
LANGUAGES = ("sh", "console", "python", "toml")

# A block with one of these lines is checked against the real flags and files, and not run.
ONLY_PARSED = re.compile(
    r"""^docker\ |postgresql://     # need a service
    |^python\ -m\ benchmarks\.      # need minutes, or other people's data
    """,
    re.M | re.X,
)
# So is each of these lines alone. Other tests run them.
LINES_ONLY_PARSED = re.compile(r"(make|git clone|cd|pipx?|uv|source|\.) |recrawl (demo|serve)\b")

# What would go on for long is cut short, once it has been parsed as printed.
SHORT_SPIDER = "-s CLOSESPIDER_ITEMCOUNT=3 -s TELNETCONSOLE_ENABLED=0 -s REMOTE_CONTROL_ENABLED=0"
BOUNDS = [
    (r"(recrawl run [^|&]*?) --duration \S+", r"\1"),
    (r"recrawl run\b", "RECRAWL_DURATION=1s RECRAWL_HOST_DELAY=50ms RECRAWL_MAX_RATE=20/s \\g<0>"),
    (r"recrawl ab (?!.*--dry-run).*", r"\g<0> --duration 1s --max-rate 20/s --host-delay 50ms"),
    (r"recrawl simulate (?!.*--seeds)", r"\g<0>--seeds 1 "),
    (r"recrawl simulate (?!.*--(duration|trace))", r"\g<0>--duration 15d "),
    (r"(recrawl changes .*--follow)", r"\1 --limit 1"),
    (r"(search_index\.py update) --follow", r"\1"),
    (r"^scrapy .*", r"RECRAWL_HOST_DELAY=50ms python -m \g<0> " + SHORT_SPIDER),
    (r"--serve \S+", "--serve 127.0.0.1:0"),
]
API = "http://127.0.0.1:8080/api/"
SHELL_SYNTAX = re.compile(r"[|&;<>$`]")


def blocks(text):
    return [block for block in FENCE.findall(text) if block[0] in LANGUAGES]


def prose(page):
    return FENCE.sub("", page.read_text())


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def site():
    edits = itertools.count()
    site = Site({f"/docs/{n}": html(f"Page {n} has the refund policy.") for n in range(1000)})
    site.pages["/terms"] = lambda _: html(f"The fee is ${min(next(edits), 1)}.")
    site.pages["/kettle"] = html('<span class="price">$30</span>')
    site.pages["/"] = html('<a href="/docs/">The docs</a>')
    site.pages["/docs/"] = html('<a href="/docs/1">The refund policy</a>')
    loop = asyncio.new_event_loop()
    loop.run_until_complete(site.__aenter__())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield site
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.run_until_complete(site.__aexit__())
    loop.close()


@pytest.fixture(scope="module")
def earlier_crawl(site, tmp_path_factory):
    """What the docs take their reader to have: a feed of 42 events, and a page that has changed."""
    path = tmp_path_factory.mktemp("manual") / "recrawl.db"
    settings = path.with_name("recrawl.toml")
    settings.write_text('budget = "20/s"\nmax_rate = "20/s"\nhost_delay = 0\ncompare = "bytes"')

    async def crawl():
        async with Crawler(str(path), config=str(settings)) as crawler:

            async def feed_reaches(number):
                return len([change async for change in crawler.changes()]) >= number

            async def has_a_rate():
                return any([page["change_rate_per_day"] async for page in crawler.pages()])

            await crawler.add(site.url("/terms"))
            async with running(crawler):
                await until(lambda: feed_reaches(2))
                await crawler.add(site.urls()[:40])
                await until(lambda: feed_reaches(42))
                await until(has_a_rate)

    with pytest.MonkeyPatch.context() as patch:
        # Wider in scope, this fixture comes before the one that clears the environment.
        for name in [name for name in os.environ if name.startswith("RECRAWL_")]:
            patch.delenv(name)
        patch.setenv("no_proxy", "*")
        asyncio.run(crawl())
    return path


@pytest.fixture
def reader(site, monkeypatch, capsys):
    Path("urls.txt").write_text("\n".join(site.urls()[:1000]))
    Path("examples").symlink_to(ROOT / "examples")
    # Should an example's host escape the rewriting, its requests still stay on loopback.
    monkeypatch.setenv("all_proxy", site.url(""))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    log = logging.getLogger("recrawl")
    for name in ("handlers", "propagate", "level"):  # commands set these for good
        monkeypatch.setattr(log, name, getattr(log, name))
    return Reader(site, capsys)


class Reader:
    """Types a page's examples, in order, in one folder."""

    def __init__(self, site, capsys):
        self._site, self._capsys, self._api = site, capsys, API

    def follow(self, text):
        for language, block in blocks(text):
            with self._serving(block):
                getattr(self, language)(block)

    @contextmanager
    def _serving(self, block):
        """An example of the HTTP API finds a server on the folder's crawl, and has its token."""
        if API not in block:
            yield
            return
        with pytest.MonkeyPatch.context() as patch, dashboard("recrawl.db", token="secret") as url:
            patch.setenv("RECRAWL_TOKEN", "secret")
            patch.setenv("RECRAWL_HOST_DELAY", "0")
            patch.setenv("RECRAWL_MAX_RATE", "20/s")
            self._api = url + "api/"
            yield

    def sh(self, block):
        lines = commands_of(block)
        for line in lines:
            parse(line)
        if ONLY_PARSED.search(block):
            return
        lines = [self._local(line) for line in lines if not LINES_ONLY_PARSED.match(line)]
        if any(line.endswith("&") or line.startswith("export ") for line in lines):
            lines = ["\n".join(lines)]
        for line in lines:
            self._type(line)

    def console(self, block):
        for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
            line, shown = step.split("\n", 1)
            if line.startswith("cat "):
                Path(line.removeprefix("cat ")).write_text(shown)
                continue
            parse(line)
            if not (ONLY_PARSED.search(line) or LINES_ONLY_PARSED.match(line)):
                assert self._type(self._local(line)).strip() == shown.strip()

    def python(self, block):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("RECRAWL_MAX_RATE", "20/s")
            exec(self._on_loopback(block), {"__name__": "__main__"})

    def toml(self, block):
        Path("example.toml").write_text(block)
        with pytest.MonkeyPatch.context() as patch:
            for name in re.findall(r"\$\{(\w+)\}", block):
                patch.setenv(name, "secret")
            settings = load_settings({}, "example.toml")
        assert set(settings.hosts) == set(re.findall(r'^\[hosts\."(.+)"\]', block, re.M))

    def _on_loopback(self, text):
        host, site = r"https?://[\w.:-]+|\bexample\.\w+(?=/)", self._site.url("")
        return self._api.join(re.sub(host, site, part) for part in text.split(API))

    def _local(self, line):
        line = self._on_loopback(line).replace("--host example.com", f"--host {self._site.host}")
        line = line.replace('"host": "example.com"', f'"host": "{self._site.host}"')
        for pattern, bounded in BOUNDS:
            line = re.sub(pattern, bounded, line)
        return line

    def _type(self, line):
        words = shlex.split(line)
        variables = list(itertools.takewhile(lambda word: "=" in word, words))
        if SHELL_SYNTAX.search(line) or "\n" in line or words[len(variables)] != "recrawl":
            return in_a_shell(line)
        self._capsys.readouterr()
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
            for variable in variables:
                patch.setenv(*variable.split("=", 1))
            patch.setattr(sys, "argv", words[len(variables) :])
            main()
        printed = self._capsys.readouterr()
        assert ended.value.code == 0, f"{line}\n{printed.err}"
        return printed.out


def in_a_shell(script):
    setup = (
        f'recrawl() {{ {shlex.join(COMMAND)} "$@"; }}; '
        f'python() {{ {shlex.quote(sys.executable)} "$@"; }}\n'
    )
    # Files and not pipes, which a job in the background would hold open.
    with Path("stdout").open("w") as out, Path("stderr").open("w") as err:
        shell = subprocess.Popen(
            ["bash", "-eo", "pipefail", "-c", setup + script],
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
    try:
        assert shell.wait(120) == 0, f"{script}\n{Path('stderr').read_text()}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    return Path("stdout").read_text()


def commands_of(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [line for raw in lines if (line := re.sub(r"(^|\s)#.*", "", raw).strip())]


def subcommand(words):
    """The command that `words` start with, and the rest of them."""
    command = typer.main.get_command(app)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        assert words[0] in command.commands, f"there is no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


def parse(line):
    """Check a line's recrawl command, Python module and files of the checkout, running nothing."""
    if found := re.search(r"(?:^(?:\w+=\S+ )*|/data |\| )recrawl ([^|&;<>]+)", line):
        command, arguments = subcommand(shlex.split(found[1]))
        command.make_context("recrawl", [word for word in arguments if word != "--help"])
    for module in re.findall(r"python -m (benchmarks\.\w+)", line):
        assert importlib.util.find_spec(module), module
    for path in re.findall(r"\b(?:docker|examples)/\S+", line):
        assert (ROOT / path).exists(), path
    if found := re.match(r"make (\w+)", line):
        assert f"\n{found[1]}:" in (ROOT / "Makefile").read_text(), line


@each([page for page in PAGES if blocks(page.read_text())])
def test_the_examples_run(page, reader, earlier_crawl):
    opening, _, sections = page.read_text().partition("\n## ")
    reader.follow(opening)  # which must work for someone who has only urls.txt
    Path("recrawl.db-wal").unlink(missing_ok=True)  # it would be applied to the copy
    shutil.copy(earlier_crawl, "recrawl.db")
    reader.follow(sections)


@pytest.mark.parametrize("line", ["recrawl status --sinse 1d", "recrawl add missing.txt"])
def test_a_wrong_example_is_noticed(reader, line):
    with pytest.raises((AssertionError, typer.TyperException)):
        reader.sh(line)


@each(PAGES)
def test_commands_in_the_text_have_the_flags_named(page):
    for quoted in re.findall(r"`recrawl ((?:[a-z]|--)[^`]*)`", prose(page)):
        command, arguments = subcommand(quoted.split())
        known = {"--help", *(name for parameter in command.params for name in parameter.opts)}
        assert {word for word in arguments if word.startswith("--")} <= known, quoted


@each(PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", prose(target), re.M)
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, link
