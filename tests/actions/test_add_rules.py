"""The columns and flags that give single pages their own rules."""

from pathlib import Path

from store.reads.pages import page_rows
from tests.story import A, B, C, html


def own_values(db):
    return {row.url: (row.weight, row.every, row.tags, row.selector) for row in page_rows(db)}


def test_columns_set_a_pages_own_rules_and_empty_cells_clear_them(story, cli):
    Path("pages.csv").write_text(
        f'URL,Weight,Every,Tags,Select\n{A},1.234,1 hour,"Shop, sale",".price, h1"\n'
        f"{B},,,docs,\n{C},,soon,,\n{B},,,api,\n"
    )
    assert "line 4: every: 'soon' is not a duration" in cli("add", "pages.csv").err
    found = own_values(story.db)
    assert found[A] == (1.234, 3600, "sale,shop", ".price, h1")
    assert found[B] == (1, 0, "api,docs", "")

    Path("pages.csv").write_text(f"url,every\n{A},\n")
    cli("add", "pages.csv")
    cli("add", B, "--every", "2m", "--select", "main")
    found = own_values(story.db)
    assert found[A] == (1.234, 0, "sale,shop", ".price, h1")
    assert found[B] == (1, 120, "api,docs", "main")


def test_what_cannot_apply_is_refused_before_anything_is_stored(cli):
    assert "not a CSS selector" in cli("add", A, "--select", "a[", status=2).err
    assert "[[rules]]" in cli("add", "--sitemap", A, "--tag", "x", status=2).err
    assert not Path("recrawl.db").exists()


def test_the_feed_is_filtered_by_tag_and_pattern(story, cli):
    for url in (A, B, C):
        story.sees(url, html("text"))
    cli("add", A, "--tag", "shop")
    cli("remove", A)
    Path("recrawl.toml").write_text(f'[[rules]]\nmatch = "{C}"\ntags = "shop"')

    def urls(*flags):
        return [row["url"] for row in cli("changes", *flags).rows]

    assert urls("--tag", "Shop") == [A, C]
    assert urls("--tag", "shop", "--match", C, "--match", B) == [C]
    assert urls("--match", B, "--follow", "--limit", 1) == [B]
    assert urls("--tag", "other") == []
