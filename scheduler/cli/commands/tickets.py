"""`recrawl next` and `recrawl record`."""

import sys
from collections import Counter
from typing import Annotated

import typer

from scheduler.cli.options import Config, Db, Given, Json, flag, parsed, stored_crawl, with_settings
from scheduler.cli.output import print_json, say
from scheduler.errors import InputError
from scheduler.results.tickets import DEFAULT_COUNT, DEFAULT_LIFE, MOST_TICKETS
from scheduler.results.values import counted
from scheduler.units import parse_duration

commands = typer.Typer()

_PROBLEMS_NAMED = 20


@commands.command()
@with_settings()
def next(
    *,
    count: Annotated[
        int, typer.Option(metavar="N", min=1, max=MOST_TICKETS, help="Give at most N tickets.")
    ] = DEFAULT_COUNT,
    expires: Annotated[
        str | None, flag("DURATION", "How long a ticket lasts after its not_before. Default: 10m.")
    ] = None,
    db: Db = None,
    config: Config = None,
    given: Given,
    json: Json = False,
) -> None:
    """Print tickets for the pages that your own crawler should fetch.

    They are JSON Lines, for the pages that are due and paid for. It fetches nothing, so robots.txt
    is your crawler's duty. Give the answers to `record`.
    """
    import asyncio

    from scheduler.actions.tickets.exchange import next_tickets
    from scheduler.cli.logs import start_logging

    life = DEFAULT_LIFE if expires is None else parsed("expires", parse_duration, expires)
    with stored_crawl(db, config, given) as crawl:
        start_logging(crawl.settings_over({}).log_format)
        for ticket in asyncio.run(next_tickets(crawl, count, life)):
            print_json(ticket)
        sys.stdout.flush()


@commands.command()
def record(
    file: Annotated[
        str, typer.Argument(metavar="[FILE]", help="Default: standard input.", show_default=False)
    ] = "-",
    db: Db = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Read what your own crawler got for its tickets, as JSON Lines.

    Each line has `ticket`, `status`, and `hash` or `body_file`. `headers` and `time` are optional.
    """
    import asyncio

    from scheduler.actions.tickets import exchange
    from scheduler.actions.tickets.answers import read_answers
    from scheduler.cli.logs import start_logging

    verdicts, bad = Counter[str](), 0
    with stored_crawl(db, config) as crawl:
        start_logging(crawl.settings().log_format)
        for answers, problems in read_answers(file):
            for problem in problems[: max(_PROBLEMS_NAMED - bad, 0)]:
                say(problem)
            bad += len(problems)
            for recorded in asyncio.run(exchange.record(crawl, answers)):
                verdicts[recorded["verdict"]] += 1
                if json:
                    print_json(recorded)
            sys.stdout.flush()
    if not json:
        each = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
        print(f"Read {counted(verdicts.total(), 'answer')}{': ' * bool(each)}{each}.")
    if bad:
        raise InputError(f"left out {counted(bad, 'bad line')}; their tickets are still open")
