"""`recrawl show`."""

import sys
from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, Url, flag, stored_crawl
from scheduler.cli.output import print_lines
from scheduler.errors import InputError

commands = typer.Typer()


@commands.command()
def show(
    url: Url,
    text: Annotated[bool, typer.Option("--text", help="Print the text that is compared.")] = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print the main content as Markdown.")
    ] = False,
    version: Annotated[int | None, flag("N", "A version that `explain` lists.")] = None,
    db: Db = None,
    config: Config = None,
) -> None:
    """Print a page's stored copy: byte for byte, unless to a terminal."""
    from scheduler.results.documents import page_markdown
    from scheduler.results.pages import stored_body
    from scheduler.results.text import compared_text, decoded_body

    if text and markdown:
        raise InputError("--text and --markdown are two forms of the page; give one")
    with stored_crawl(db, config) as crawl:
        database = crawl.with_pages(or_removed=True)
        if markdown:
            content = page_markdown(database, url, crawl.settings(), version)
        elif text:
            content = compared_text(database, url, crawl.settings(), version=version)
        elif sys.stdout.isatty():
            content = decoded_body(database, url, version=version)
        else:
            sys.stdout.buffer.write(stored_body(database, url, version=version))
            return
    if sys.stdout.isatty():
        print_lines([content.replace("\r\n", "\n").removesuffix("\n")])
    else:
        sys.stdout.buffer.write(content.removesuffix("\n").encode(errors="replace") + b"\n")
