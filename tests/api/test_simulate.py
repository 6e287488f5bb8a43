import json
from datetime import timedelta
from pathlib import Path

import pytest

from scheduler.api.simulation import simulate
from scheduler.errors import InputError
from scheduler.model import closed_forms

SMALL = {"pages": 60, "duration": "12d"}


def test_a_trace_worked_by_hand():
    # One visit at 100 s: stale from 40 to 100 and from 130 to 150.
    Path("trace.csv").write_text("page,time\na,130\na,40\n")
    result = simulate(trace="trace.csv", policies=["uniform"], budget="1/100s", duration=150)
    (uniform,) = result.results
    assert (uniform.freshness, uniform.age) == pytest.approx((70 / 150, 2000 / 150), rel=1e-5)
    assert (uniform.requests, uniform.low, uniform.measured) == (1, None, None)
    assert "last change" in result.warnings[0]

    later = simulate(trace="trace.csv", policies=["uniform"], budget=0.01, duration=150, warmup=110)
    assert (later.results[0].freshness, later.results[0].requests) == (pytest.approx(0.5), 1)


def test_differences_are_paired_over_seeds():
    options = {"policies": ["uniform", "proportional"], "known_rates": True, **SMALL}
    result = simulate(seeds=4, seed=5, **options)
    singles = [simulate(seeds=1, seed=seed, **options).differences[0] for seed in range(5, 9)]
    (paired,) = result.differences
    assert paired.difference == pytest.approx(sum(each.difference for each in singles) / 4)
    assert paired.low < paired.difference < paired.high < 0 < paired.age_difference
    assert singles[0].low is None


def test_a_trace_gets_its_intervals_from_stretches_of_time():
    rows = [f"p{page},{time}" for page in range(6) for time in range(7, 4000, 23 + 61 * page**2)]
    Path("trace.csv").write_text("\n".join(["page,time", *rows]))
    result = simulate(trace="trace.csv", policies=["uniform", "proportional"], budget="6/200s")
    (difference,) = result.differences
    assert result.seeds == 1
    assert difference.low < difference.difference < difference.high


def test_a_rates_file_weighs_its_pages():
    Path("rates.csv").write_text("page,change_rate_per_day,weight\nstill,0,3\nfrantic,1000,1\n")
    result = simulate(rates="rates.csv", policies=["uniform"], duration=timedelta(days=9), seeds=1)
    assert result.results[0].freshness == pytest.approx(0.75, abs=0.001)


def test_progress_rises_to_one_and_probes_measure():
    shares = []
    result = simulate(policies=["uniform"], probe_share=0.3, progress=shares.append, **SMALL)
    (uniform,) = result.results
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert uniform.measured_low < uniform.freshness < uniform.measured_high
    assert uniform.series[-1][0] == result.duration == 3 * result.warmup


def test_less_than_a_cycle_is_reported():
    Path("trace.csv").write_text("page,time\na,9\nb,13\n")
    (warning,) = simulate(trace="trace.csv", policies=["uniform"]).warnings
    assert warning.startswith("In 13 s the budget does not reach each page once")
    assert not simulate(trace="trace.csv", policies=["uniform"], budget="1/s").warnings


def test_a_budget_that_the_hosts_forbid_is_reported():
    result = simulate(policies=["uniform"], host_delay="48m", seeds=1, **SMALL)
    assert "uniform 50%" in result.warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policies": ["best"]}, "'best' is not a policy"),
        ({"policies": []}, "is not a policy"),
        ({"policies": ["uniform", "Uniform"]}, "named twice"),
        ({"trace": "t.csv", "pages": 5}, "--pages does not go with --trace"),
        ({"rates": "r.csv", "spread": 0}, "--spread does not go with --rates"),
        ({"trace": "missing.csv"}, "missing.csv"),
        ({"duration": "5d", "warmup": "5d"}, "leaves nothing"),
        ({"duration": "0"}, "duration: should be greater than 0"),
        ({"mean_rate": "5"}, "mean-rate: '5' is not a rate"),
        ({"seeds": 0}, "seeds"),
        ({"spread": float("nan")}, "spread"),
        ({"order": "best"}, "order"),
        ({"drift": "1ms"}, "too many"),
        ({"budget": "5000/s", "duration": "730d"}, "too many"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        simulate(**options)


def test_the_command_prints_json_and_writes_a_report(recrawl):
    flags = "--pages 300 --mean-rate 2/day --spread 0 --budget 600/day --duration 10d --warmup 1d"
    done = recrawl(
        "simulate", *flags.split(), "--policy", "uniform", "--json", "--report", "out.html"
    )
    (uniform,) = json.loads(done.stdout)["results"]
    assert uniform["freshness"] == pytest.approx(closed_forms.freshness(1, "fixed"), abs=0.01)
    assert uniform["age_s"] == pytest.approx(closed_forms.age(1, "fixed") * 43_200, rel=0.03)
    assert uniform["requests"] == pytest.approx(6000, abs=1)
    assert "equal rates of 2/day" in Path("out.html").read_text()


def test_the_command_prints_a_table_and_heeds_the_settings_file(recrawl):
    Path("recrawl.toml").write_text('budget = "20/day"\n')
    lines = recrawl("simulate", "--pages", 40, "--duration", "12d").stdout.splitlines()
    assert "Budget 20/day, a cycle of 2 days" in lines[1]
    assert [line.split()[0] for line in lines[3:]] == [
        "Policy",
        "uniform",
        "proportional",
        "optimal",
    ]


def test_rates_may_be_a_list():
    result = simulate(policies=["uniform"], rates=["1/day", 1 / 86_400] * 50, seeds=1)
    assert (result.pages, result.world) == (100, "the given rates")
    assert result.results[0].freshness == pytest.approx(0.632, abs=0.02)
    for bad in ([], [1, -1], ["often"], 5):
        with pytest.raises(ValueError, match="rates"):
            simulate(rates=bad)


def test_a_crawl_can_start_partway_into_a_trace():
    # From 100 s on: stale from 130 to the visit at 200, and from 240 to the end.
    Path("trace.csv").write_text("page,time\na,40\na,130\na,240\n")
    options = {"trace": "trace.csv", "policies": ["uniform"], "budget": "1/100s"}
    result = simulate(start="100s", duration=150, **options)
    assert result.results[0].freshness == pytest.approx(70 / 150, rel=1e-5)
    assert simulate(start=100, **options).duration == 140
    with pytest.raises(InputError, match="start: the trace has no change after that"):
        simulate(start="1h", **options)
