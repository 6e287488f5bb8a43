"""`recrawl mock`."""

import csv
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO, cast

import typer

from scheduler.cli import world_options
from scheduler.cli.options import flag, parsed, parsed_if_given
from scheduler.cli.output import check_outputs, print_json, say
from scheduler.units import format_duration, format_time, parse_duration, parse_rate, parse_size

if TYPE_CHECKING:
    from scheduler.lab.mock import Mock, ServedRequest

commands = typer.Typer()

_SERIES_BLOCKS = 600


def _share(description: str) -> Any:
    return flag("SHARE", description)


@commands.command()
def mock(
    pages: Annotated[int | None, flag("N", "Default: 200.")] = None,
    hosts: Annotated[int | None, flag("N", "One port for each. Default: 20, or a file's.")] = None,
    mean_rate: Annotated[str | None, flag("RATE", "Changes of a page. Default: 1/min.")] = None,
    spread: world_options.Spread = None,
    rates: world_options.Rates = None,
    trace: world_options.Trace = None,
    speed: Annotated[float, flag("FACTOR", "Play the world so many times as fast.")] = 1.0,
    bulk: world_options.Bulk = None,
    spells: world_options.Spells = None,
    drift: world_options.Drift = None,
    sitemap_recall: world_options.SitemapRecall = None,
    sitemap_precision: world_options.SitemapPrecision = None,
    sitemap_lie: world_options.SitemapLie = None,
    sitemap_lie_after: world_options.SitemapLieAfter = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Seed of the world.")] = 0,
    validators: Annotated[
        str, flag("NAME", "none (the default), etag, last-modified or both.")
    ] = "none",
    page_size: Annotated[str, flag("SIZE", "Default: 4kB.")] = "4kB",
    latency: Annotated[str, flag("DURATION", "Mean time to answer.")] = "0",
    errors: Annotated[float, _share("Requests for pages that are answered 500.")] = 0.0,
    noise: Annotated[float, _share("Pages with clocks, tokens and counters.")] = 0.0,
    alternating: Annotated[float, _share("Pages that come in two wordings, turn about.")] = 0.0,
    stuck_etag: Annotated[float, _share("Hosts whose ETag never moves.")] = 0.0,
    lying_dates: Annotated[float, _share("Hosts with false Last-Modified and lastmod.")] = 0.0,
    soft_404: Annotated[float, _share('Hosts that at times answer 200 "not found".')] = 0.0,
    outages: Annotated[float, _share("Hosts that at times answer only 503.")] = 0.0,
    trouble_every: Annotated[
        str, flag("DURATION", "The period of soft 404s and outages. Default: 1m.")
    ] = "1m",
    trouble_for: Annotated[str, flag("DURATION", "How long they last. Default: 10s.")] = "10s",
    rate_limit: Annotated[
        str | None, flag("RATE", "Beyond this, a host answers 429 with Retry-After.")
    ] = None,
    crawl_delay: Annotated[str, flag("DURATION", "The Crawl-delay in robots.txt.")] = "0",
    bind: Annotated[str, flag("ADDRESS", "Where to listen. Default: 127.0.0.1.")] = "127.0.0.1",
    name: Annotated[str | None, flag("NAME", "The host name in URLs. Default: --bind.")] = None,
    port: Annotated[int, flag("N", "The first host's port. Default: any free ports.")] = 0,
    duration: Annotated[str | None, flag("DURATION", "Stop after so long.")] = None,
    warmup: Annotated[str, flag("DURATION", "Leave the start out of the summary.")] = "0",
    urls: Annotated[str | None, flag("FILE", "Write the URLs here, not to stdout.")] = None,
    truth: Annotated[
        str | None, flag("FILE", "At the end, write true freshness over time, as CSV.")
    ] = None,
    log: Annotated[str | None, flag("FILE", "Write each request, as CSV.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Serve changing pages, and say how fresh a crawl of them was."""
    import asyncio

    from scheduler.lab.mock import Habits, Mock
    from scheduler.lab.mock.habits import Validators
    from scheduler.lab.recipes import Defaults, choose_world
    from scheduler.lab.sitemaps import SitemapQuality
    from scheduler.lab.worlds import Accelerated

    lie_after = parsed_if_given("sitemap-lie-after", parse_duration, sitemap_lie_after)
    sitemaps = SitemapQuality.of(sitemap_recall, sitemap_precision, sitemap_lie, lie_after)
    habits = Habits(
        validators=cast(Validators, validators),
        page_size=parsed("page-size", parse_size, page_size),
        latency=parsed("latency", parse_duration, latency),
        crawl_delay=parsed("crawl-delay", parse_duration, crawl_delay),
        rate_limit=parsed_if_given("rate-limit", parse_rate, rate_limit),
        errors=errors,
        noise=noise,
        alternating=alternating,
        stuck_etag=stuck_etag,
        lying_dates=lying_dates,
        sitemaps=sitemaps or SitemapQuality(),
        soft_404=soft_404,
        outages=outages,
        trouble_every=parsed("trouble-every", parse_duration, trouble_every),
        trouble_for=parsed("trouble-for", parse_duration, trouble_for),
    )
    seconds = parsed_if_given("duration", parse_duration, duration)
    skipped = parsed("warmup", parse_duration, warmup)
    world = choose_world(
        Defaults(pages=200, mean_rate=1 / 60, spread=2.0, hosts=20),
        trace=trace,
        rates=rates,
        pages=pages,
        mean_rate=parsed_if_given("mean-rate", parse_rate, mean_rate),
        spread=spread,
        hosts=hosts,
        bulk=bulk,
        spells=parsed_if_given("spells", parse_duration, spells),
        drift=parsed_if_given("drift", parse_duration, drift),
    ).build(seed)
    if speed != 1:
        world = Accelerated(world, speed)
    check_outputs([urls, truth, log], inputs=[trace, rates])

    server = Mock(world, habits, seed=seed, bind=bind, name=name, port=port)
    asyncio.run(_serve(server, seconds, urls, log, list_urls=not json))
    if truth:
        _write_series(server, truth)
    summary = server.summary(skipped)
    if json:
        print_json(summary)
    elif summary["freshness"] is None:
        say(f"Stopped after {format_duration(server.now())}. No copy was held in the time scored.")
    else:
        say(
            f"True freshness {summary['freshness']:.3f} and age {format_duration(summary['age_s'])}"
            f" over {format_duration(summary['until_s'] - summary['since_s'])},"
            f" for {summary['requests']:,} requests."
        )


async def _serve(
    server: "Mock", seconds: float | None, urls: str | None, log: str | None, *, list_urls: bool
) -> None:
    import asyncio
    import signal

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):  # Windows
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    with ExitStack() as files:
        async with server:
            if log:
                _log_requests(server, files.enter_context(Path(log).open("w", 1, "utf-8")))
            listing = "".join(f"{url}\n" for url in server.urls)
            if urls:
                _write_whole(Path(urls), listing)
            elif list_urls:
                sys.stdout.write(listing)
                sys.stdout.flush()
            say(
                f"Serving {server.world.pages:,} pages on {server.world.hosts:,} hosts. "
                f"Ctrl-C stops. The truth is at {server.truth_url}"
            )
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), seconds)


def _write_whole(path: Path, text: str) -> None:
    """A script that waits for the file never reads half of it."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        path.write_text(text, "utf-8")
        return
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, "utf-8")
    partial.replace(path)


def _log_requests(server: "Mock", file: TextIO) -> None:
    rows = csv.writer(file, lineterminator="\n")
    rows.writerow(("time", "elapsed_s", "url", "status", "conditional"))

    def write(request: "ServedRequest") -> None:
        rows.writerow(
            (
                format_time(server.started_at + request.time),
                f"{request.time:.6f}",
                server.site.origins[request.host] + request.path,
                request.status,
                int(request.conditional),
            )
        )

    server.on_request = write


def _write_series(server: "Mock", path: str) -> None:
    blocks = min(_SERIES_BLOCKS, max(1, round(server.now() * 2)))
    series = server.summary(blocks=blocks)["series"]
    with Path(path).open("w", encoding="utf-8") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(("time", "freshness", "age_s"))
        rows.writerow((format_time(server.started_at), None, None))
        rows.writerows((point["end"], point["freshness"], point["age_s"]) for point in series)
