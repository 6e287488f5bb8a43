"""Sync a real site to a folder: nginx on loopback, serving Python's documentation.

The Markdown is rendered by an independent parser, and its code blocks and table cells are held
against those of the pages. Then some pages are edited, and the files that change are counted.
"""

import argparse
import asyncio
import random
import re
import sys
import tempfile
import time
from pathlib import Path

from lxml import html
from markdown_it import MarkdownIt

from benchmarks.mock_crawl import judge
from benchmarks.nginx import free_port
from benchmarks.real_site import EDITS, copy_site, rewrite, start_nginx
from scheduler import Crawler

RENDERER = MarkdownIt("commonmark").enable("table")


def code_blocks(root: html.HtmlElement) -> list[str]:
    return [node.text_content().strip("\n") for node in root.xpath(".//pre[not(ancestor::td)]")]


def tables(root: html.HtmlElement) -> list[list[list[str]]]:
    """The filled cells of each row, without spaces, permalink signs and marks of superscripts."""

    def cells(row: html.HtmlElement) -> list[str]:
        texts = (re.sub(r"[\s¶^]", "", cell.text_content()) for cell in row)
        return [text for text in texts if text]

    return [list(filter(None, map(cells, table.iter("tr")))) for table in root.iter("table")]


def compare(page: str, markdown: str) -> tuple[int, int, int, int]:
    """Code blocks intact and in all; tables intact and in all."""
    (source,) = html.fromstring(page.encode()).xpath("//*[@role='main']")
    rendered = html.fromstring(f"<div>{RENDERER.render(markdown)}</div>")
    counts = []
    for parts in (code_blocks, tables):
        wanted, found = parts(source), iter(parts(rendered))
        counts += [sum(part in found for part in wanted), len(wanted)]  # and in their order
    return tuple(counts)


def files_of(folder: Path) -> dict[Path, tuple[int, int]]:
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("*.md")}


async def crawl_until(crawler: Crawler, events: int) -> None:
    run = asyncio.create_task(crawler.run(duration="5m"))
    while not run.done() and len([change async for change in crawler.changes()]) < events:
        await asyncio.sleep(1)
    crawler.stop()
    await run


async def measure(folder: Path, host: str, paths: list[str], sample: int) -> bool:
    site, out, chance = folder / "site", folder / "out", random.Random(0)
    pace = {"budget": "100/s", "max_rate": "200/s", "host_delay": 0, "max_interval": "15s"}
    async with Crawler(folder / "recrawl.db", **pace) as crawler:
        await crawler.add(f"http://{host}/{path}" for path in paths)
        await crawl_until(crawler, len(paths))
        began = time.process_time()
        await crawler.sync(out)
        first, before = time.process_time() - began, files_of(out)
        (root,) = out.glob("[!.]*")
        counts = {
            path: compare((site / path).read_text(), next(root.glob(_file_of(path))).read_text())
            for path in chance.sample(paths, min(sample, len(paths)))
        }
        waiting, edited = chance.sample(paths, len(paths)), set()
        for kind in ([*EDITS] * 3)[:10]:
            while "genindex" in (path := waiting.pop()) or not rewrite(site / path, kind):
                pass
            edited.add(next(root.glob(_file_of(path))))
        await crawl_until(crawler, len(paths) + len(edited))
        began = time.process_time()
        await crawler.sync(out)
        second = time.process_time() - began
    rewritten = {path for path, stamp in files_of(out).items() if before.get(path) != stamp}
    for path, (code, all_code, intact, all_tables) in counts.items():
        if (code, intact) != (all_code, all_tables):
            print(f"{path}: {code} of {all_code} code blocks, {intact} of {all_tables} tables")
    code, all_code, intact, all_tables = map(sum, zip(*counts.values(), strict=True))
    print(f"CPU time: {first:.1f} s for the first sync, {second:.2f} s for the second")
    return all(
        [
            judge(f"{len(before)} files for {len(paths)} pages", len(before) == len(paths)),
            judge(f"{code} of {all_code} code blocks intact", code == all_code),
            judge(f"{intact} of {all_tables} tables intact", intact == all_tables),
            judge(f"{len(rewritten)} files rewritten after 10 edits", rewritten == edited),
        ]
    )


def _file_of(path: str) -> str:
    plain = path == path.lower()
    return f"{path}.md" if plain else f"{path.lower()}~*.md"


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=20, help="pages to check; the site has 530")
    sample, host = parser.parse_args().sample, f"127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory() as name:
        paths = copy_site(Path(name) / "site")
        with start_nginx(Path(name), host) as server:
            try:
                return asyncio.run(measure(Path(name), host, paths, sample))
            finally:
                server.terminate()


if __name__ == "__main__":
    sys.exit(not main())
