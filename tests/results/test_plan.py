import json
import math
from pathlib import Path

import pytest
from typer.testing import CliRunner

from scheduler.cli.main import app
from scheduler.errors import InputError
from scheduler.inputs.rates_file import read_rates
from scheduler.units import DAY
from store.errors import UnusableDatabaseError
from store.facts import set_fact
from store.pages import add_pages, remove_pages
from store.rows import NewPage
from store.schema import copies, hosts

FIVE = "page,change_rate_per_day,host\np1,1,a\np2,2,a\np3,3,b\np4,4,b\np5,5,b\n"
OPTIMUM = [1.149892, 1.358412, 1.353835, 1.137860, 0]


def command(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False).stdout


def write(text):
    Path("rates.csv").write_text(text)
    return "rates.csv"


def plan(*arguments, rates=FIVE):
    source = ["--rates", write(rates)] if rates else []
    return json.loads(command("plan", "--json", *source, *arguments))


def visit_rates(result):
    return [page["fetch_rate_per_day"] for page in result["pages"]]


def test_model_through_the_real_command(recrawl):
    done = recrawl("model", "--ratio", 1, "--spread", 1, "--policy", "proportional", "--json")
    result = json.loads(done.stdout)
    assert (result["freshness"], result["age_cycles"]) == (pytest.approx(1 - 1 / math.e), None)


def test_model_in_words():
    text = command("model", "--ratio", "1", "--order", "purely-random")
    assert text.splitlines()[1:] == ["Freshness  0.5", "Age        0.5 cycles"]


def test_the_five_page_optimum():
    result = plan("--budget", "5/day")
    assert visit_rates(result) == pytest.approx(OPTIMUM, abs=1e-6)
    assert (result["budget_per_day"], result["age_s"]) == (5, None)
    assert [each["freshness"] for each in result["policies"]] == pytest.approx(
        [0.3650528, 0.3167376, 0.3738887]
    )
    assert plan("--objective", "age")["age_s"] == pytest.approx(0.2503351532 * DAY)
    assert visit_rates(plan("--policy", "uniform", "--budget", "10/day")) == [2] * 5
    assert min(visit_rates(plan("--max-interval", "2d"))) == 0.5
    assert "At 5/day, optimal gives a freshness of 0.3739." in command(
        "plan", "--rates", "rates.csv"
    )


def test_a_hosts_own_delay_caps_it():
    Path("recrawl.toml").write_text('[hosts."a"]\ndelay = "16h"\n')
    result = plan("--budget", "5/day")
    assert visit_rates(result) == pytest.approx([0.763027, 0.736973, 1.490884, 1.346605, 0.662511])
    assert [(h["host"], h["cap_per_day"]) for h in result["limiting_hosts"]] == [("a", 1.5)]


def test_pages_on_no_named_host_are_capped_only_on_request():
    rates = "page,change_rate_per_day\np,1\n"
    assert plan("--budget", "10/s", rates=rates)["spent_per_day"] == 10 * DAY
    assert plan("--budget", "10/s", "--host-delay", "1s", rates=rates)["spent_per_day"] == DAY


def test_the_budget_for_a_target_gives_that_target_under_each_policy():
    needs = plan("--target-freshness", "0.8")["policies"]
    for need in needs:
        result = plan("--policy", need["policy"], "--budget", f"{need['budget_per_day']}/day")
        assert result["freshness"] == pytest.approx(0.8)
    uniform, proportional, optimal = (need["budget_per_day"] for need in needs)
    assert optimal < uniform < proportional


def test_hosts_that_forbid_a_target_are_named():
    Path("recrawl.toml").write_text('host-delay = "0"\n[hosts."b"]\ndelay = "8h"\n')
    result = plan("--target-freshness", "0.9")
    assert result["budget_per_day"] is None
    (host,) = result["limiting_hosts"]
    assert (host["host"], host["staleness"]) == ("b", pytest.approx(1 - result["freshness"]))
    text = command("plan", "--rates", "rates.csv", "--target-freshness", "0.9")
    assert text.startswith("No budget gives a freshness of 0.9")
    assert plan("--target-freshness", str(result["freshness"] - 0.01))["budget_per_day"] > 3


def learn(db, rates):
    urls = [f"https://a.test/{number}" for number in range(len(rates))]
    add_pages(db, [NewPage(url, "a.test") for url in urls], 0.0)
    with db.write() as connection:
        for number, rate in enumerate(rates, 1):
            per_second = None if rate is None else rate / DAY
            connection.execute(
                copies.update().where(copies.c.page_id == number), {"rate": per_second}
            )
    return urls


def test_from_the_crawls_estimates(db, target):
    urls = learn(db, [1, 2, None, 4, 5, 9])
    remove_pages(db, urls[5:])
    set_fact(db, "settings", {"budget": 5 / DAY})
    result = plan("--db", target, "--max-interval", "none", rates=None)
    assert [page["page"] for page in result["pages"]] == urls[:5]
    assert visit_rates(result) == pytest.approx(OPTIMUM, abs=1e-6)
    assert result["pages_without_estimate"] == 1
    assert min(visit_rates(plan("--db", target, "--budget", "2/day", rates=None))) == 0.04


@pytest.mark.parametrize(("in_force", "spent"), [(10.0, DAY / 2), (30.0, DAY / 30)])
def test_a_shorter_delay_lifts_the_setting_but_not_a_crawl_delay(db, target, in_force, spent):
    learn(db, [1])
    set_fact(db, "settings", {"host_delay": 10.0})
    with db.write() as connection:
        connection.execute(hosts.update().values(delay=in_force))
    result = plan("--db", target, "--budget", "9/s", "--host-delay", "2s", rates=None)
    assert result["spent_per_day"] == pytest.approx(spent)


def test_a_crawl_that_has_learnt_nothing(db, target):
    learn(db, [None])
    with pytest.raises(InputError, match="no rates yet"):
        plan("--db", target, rates=None)


def test_no_database_is_created():
    with pytest.raises(UnusableDatabaseError):
        plan(rates=None)
    assert not Path("recrawl.db").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--target-freshness 1", "between 0 and 1"),
        ("--target-freshness nan", "between 0 and 1"),
        ("--target-freshness 0.5 --budget 1/s", "does not go with"),
        ("--policy nutch", "use simulate"),
        ("--budget 5", "not a rate"),
        ("--db other.db", "does not go with"),
    ],
)
def test_bad_flags(arguments, message):
    with pytest.raises(InputError, match=message):
        plan(*arguments.split())


def test_a_rates_file_as_a_spreadsheet_saves_it():
    rates = read_rates(
        write(
            "\ufeffMy pages\r\nWeight;Page;Change rate per day;Host\r\n"
            "2;https://B.test:8080/x;0,5;\r\n;z;0;A.test\r\n1;y;3;\r\n"
        )
    )
    assert (rates.rate * DAY).tolist() == pytest.approx([0.5, 0, 3])
    assert rates.weight.tolist() == [2, 1, 1]
    assert [rates.hosts[host] for host in rates.host] == ["b.test:8080", "a.test", ""]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1,1\nb,-2,1", "line 3: change_rate_per_day '-2' is negative"),
        ("a,NaN,1", "line 2: change_rate_per_day 'NaN'"),
        ("a,inf,1", "line 2: change_rate_per_day 'inf'"),
        ("a,1e300,1", "line 2: change_rate_per_day '1e300' is too large"),
        ("a", "line 2: change_rate_per_day is empty"),
        ("a,1,-1", "line 2: weight '-1' is negative"),
        (",1,1", "line 2: page is empty"),
        ("a,1,1\na,2,1", "line 3: page 'a' is on line 2 too"),
        ("a,1,0", "every weight is 0"),
        ("", "no pages"),
    ],
)
def test_a_bad_rates_file_is_refused_with_line_and_cause(rows, message):
    with pytest.raises(InputError, match=message):
        read_rates(write(f"page,change_rate_per_day,weight\n{rows}\n"))


def test_a_missing_column_is_one_line_and_status_2(recrawl):
    done = recrawl("plan", "--rates", write("page,rate\na,1\n"), status=2)
    (line,) = done.stderr.splitlines()
    assert "line 1: no column is named change_rate_per_day" in line


def test_sure_intervals_are_paid_first(db, target):
    urls = learn(db, [1, 2, 3, 4, 5, 9, 9])
    add_pages(db, [NewPage(urls[5], "a.test", every=DAY / 4)], 0.0)
    Path("recrawl.toml").write_text(f'[[rules]]\nmatch = "{urls[6]}"\nevery = "4h"\n')

    def planned(*flags):
        return plan("--db", target, "--max-interval", "none", *flags, rates=None)

    result = planned("--budget", "15/day")
    assert result["sure_pages"] == 2
    assert visit_rates(result) == pytest.approx([*OPTIMUM, 4, 6], abs=1e-6)
    stretched = planned("--budget", "5/day", "--policy", "uniform")
    assert visit_rates(stretched) == pytest.approx([0.1] * 5 + [1.8, 2.7])
    assert planned()["budget_per_day"] == pytest.approx(5 + 10 / 0.9)
    crowded = planned("--budget", "15/day", "--host-delay", "3h")
    assert crowded["spent_per_day"] == pytest.approx(8)
    assert visit_rates(crowded)[5:] == pytest.approx([3.168, 4.752])
    in_any_order = planned("--budget", "15/day", "--order", "purely-random")
    assert in_any_order["pages"][5:] == result["pages"][5:]

    needed = planned("--target-freshness", "0.6")["budget_per_day"]
    assert planned("--budget", f"{needed}/day")["freshness"] == pytest.approx(0.6)
    # However many visits the others get, those two stay stale for half of the time.
    out_of_reach = planned("--target-freshness", "0.9", "--host-delay", "0")
    most = (5 + sum(page["freshness"] for page in result["pages"][5:])) / 7
    assert (out_of_reach["budget_per_day"], out_of_reach["freshness"]) == (
        None,
        pytest.approx(most),
    )


def test_a_crawl_of_sure_pages_alone_spends_only_what_they_need(db, target):
    add_pages(db, [NewPage(url, "a.test", every=DAY) for url in learn(db, [1, 0])], 0.0)
    assert visit_rates(plan("--db", target, "--budget", "9/day", rates=None)) == [1, 1]
    assert plan("--db", target, "--target-freshness", "0.9", rates=None)["budget_per_day"] is None
