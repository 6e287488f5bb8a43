"""`recrawl explain`."""

import typer

from scheduler.cli.options import Config, Db, Json, Url, stored_crawl
from scheduler.cli.output import print_json, print_lines

commands = typer.Typer()


@commands.command()
def explain(url: Url, json: Json = False, db: Db = None, config: Config = None) -> None:
    """Show a page's history and rate, and why it is due when it is."""
    from scheduler.cli.readable import explanation_lines
    from scheduler.results.explain import explain as explain_page

    with stored_crawl(db, config) as crawl:
        found = explain_page(crawl.with_pages(or_removed=True), url, crawl.settings())
    if json:
        print_json(found)
    else:
        print_lines(explanation_lines(found))
