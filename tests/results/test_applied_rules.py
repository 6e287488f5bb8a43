"""How `pages` and `explain` show the rules."""

import csv
from pathlib import Path

from scheduler.results.stored import store_rules
from tests.story import A, B, C, html

RULES = f"""
[hosts."{A.split("/")[2]}"]
exclude = ".ad"
password = "hunter2"

[[rules]]
match = "*"
weight = 2

[[rules]]
match = "{A}"
weight = 9
every = "90m"
tags = ["Shop"]
"""


def test_pages_are_filtered_and_sorted_by_what_the_rules_give_them(story, cli):
    for url in (B, A, C):
        story.sees(url, html("text"))
    cli("add", C, "--tag", "shop", "--tag", "sale")
    Path("recrawl.toml").write_text(RULES)

    rows = cli("pages", "--json", "--tag", "shop", "--sort", "weight").rows
    assert [(row["url"], row["weight"], row["every_s"], row["tags"]) for row in rows] == [
        (C, 2, None, ["sale", "shop"]),
        (A, 9, 5400, ["shop"]),
    ]
    (row,) = csv.DictReader(cli("pages", "--csv", "--match", C).out.splitlines())
    assert (row["url"], row["tags"]) == (C, "sale,shop")


def test_explain_names_the_rules_from_the_lowest_rank_to_the_highest(local_story, cli):
    local_story.sees(A, html("text"))
    cli("add", A, "--select", "p")
    store_rules(local_story.db, [{"match": "*", "ignore": "today"}])
    Path("recrawl.toml").write_text(RULES)

    found = cli("explain", A, "--json").json
    names = [rule["name"] for rule in found["rules"]]
    assert names == ["host's table", "rule 1", "rule 2", "stored rule 1", "as added"]
    assert "text that matches today" in found["ignored"] and "hunter2" not in str(found)
    assert 'rule 2: every = "1 h 30 min", weight = 9.0, tags = ["shop"]' in cli("explain", A).out
