"""The crawl's status in Prometheus's terms. No label names a page or a host, so the number of
series does not grow with the crawl.
"""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from scheduler.results.types import Status
from scheduler.settings import VERSION
from scheduler.units import DAY

Family = type[GaugeMetricFamily] | type[CounterMetricFamily]


def exposition(status: Status, accept: str) -> tuple[bytes, str]:
    """The body and its content type, in the format that the Accept header asks for."""
    registry = CollectorRegistry()
    registry.register(_StatusCollector(status))
    encode, content_type = choose_encoder(accept)
    return encode(registry), content_type


class _StatusCollector(Collector):
    """Gives a crawl's status to Prometheus as metrics."""

    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        yield from _crawl(self._status)
        yield from _spending(self._status)
        yield from _freshness(self._status)


def _crawl(status: Status) -> Iterator[Metric]:
    gauge = GaugeMetricFamily
    info = gauge("recrawl_info", "The release and policy.", labels=["version", "policy"])
    info.add_metric([VERSION, status["policy"] or ""], 1)
    yield info
    yield _single(gauge, "running", "1 while a run is active.", status["running"])
    yield _labelled(gauge, "pages", "Tracked pages.", "state", status["states"])
    yield _single(gauge, "hosts", "Hosts with tracked pages.", status["hosts"])
    yield _single(gauge, "paused_hosts", "Hosts that are paused.", len(status["paused_hosts"]))
    yield _single(
        gauge, "failing_sources", "Sources that cannot be read.", len(status["failing_sources"])
    )
    codes = {warning["code"]: 1 for warning in status["warnings"]}
    yield _labelled(gauge, "warning", "1 for each warning that stands.", "code", codes)


def _spending(status: Status) -> Iterator[Metric]:
    counter, requests, budget = CounterMetricFamily, status["requests"], status["budget_per_day"]
    kinds = {
        "first": requests["first"],
        "visit": requests["visits"],
        "probe": requests["probes"],
        "other": requests["other"],
    }
    yield _single(
        GaugeMetricFamily, "budget_requests_per_second", "The budget.", budget and budget / DAY
    )
    yield _labelled(counter, "requests", "Requests sent.", "kind", kinds)
    yield _single(counter, "paid_requests", "Requests charged to the budget.", requests["paid"])
    yield _single(counter, "not_modified", "Requests answered 304.", requests["not_modified"])
    yield _single(counter, "errors", "Requests that failed.", requests["errors"])
    yield _single(counter, "changes", "Changes found.", status["changes"])
    yield _single(counter, "covered_seconds", "Time spent running.", status["time"]["covered_s"])


def _freshness(status: Status) -> Iterator[Metric]:
    freshness, age = status["freshness"], status["age"]
    known = freshness["probes"] - freshness["failed_probes"]
    fresh = round((freshness["measured"] or 0) * known)
    results = {"fresh": fresh, "stale": known - fresh, "failed": freshness["failed_probes"]}
    shares = {
        "planned": freshness["planned"],
        "predicted": freshness["predicted"],
        "measured": freshness["measured"],
        "low": freshness["low"],
        "high": freshness["high"],
    }
    ages = {
        "planned": age["planned_s"],
        "predicted": age["predicted_s"],
        "measured_low": age["measured_low_s"],
        "measured_high": age["measured_high_s"],
    }
    gauge = GaugeMetricFamily
    yield _labelled(CounterMetricFamily, "probes", "Probes by what they found.", "result", results)
    yield _labelled(gauge, "freshness_ratio", "Mean freshness since the start.", "figure", shares)
    yield _labelled(gauge, "age_seconds", "Mean age since the start.", "figure", ages)


def _single(family: Family, name: str, description: str, value: float | None) -> Metric:
    return family(f"recrawl_{name}", description, value=value)


def _labelled(
    family: Family, name: str, description: str, label: str, values: Mapping[str, float | None]
) -> Metric:
    """What is unknown is left out, and never shown as 0."""
    metric = family(f"recrawl_{name}", description, labels=[label])
    for key, value in values.items():
        if value is not None:
            metric.add_metric([key], value)
    return metric
