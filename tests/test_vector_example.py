import runpy
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from store.run.retention import Retention
from tests.story import A, B

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "vector_index.py"
MODEL = "Xenova/all-MiniLM-L6-v2"


def page(**sections):
    parts = (
        f"<div id={name}><h2>{name}</h2><p>{text}</p></div>" for name, text in sections.items()
    )
    return f"<main>{''.join(parts)}</main>".encode()


async def test_the_index_holds_the_current_sections_and_embeds_each_once(local_story):
    example, embedded = runpy.run_path(str(EXAMPLE)), []

    def embed(text):
        embedded.append(text.split()[-1])
        return np.zeros(1, np.float32)

    async def update():
        embedded.clear()
        await example["update"](index, embed, None, False)
        return embedded, index.execute("SELECT count(*) FROM sections").fetchone()[0]

    with closing(sqlite3.connect(":memory:")) as index:
        index.executescript(example["SCHEMA"])
        Path("recrawl.toml").write_text('[hosts."a.test"]\nexclude = "#Law"')
        local_story.sees(A, page(Fees="five", Refunds="never", Law="Irish"))
        local_story.sees(B, page(Jobs="none"))
        assert await update() == (["five", "never", "none"], 3)
        local_story.sees(A, page(Fees="six", Refunds="never", Law="Irish"))
        local_story.loses(B, "gone")
        assert await update() == (["six"], 2)

        Path("recrawl.toml").unlink()
        local_story.sees(A, page(Fees="seven", Refunds="never", Law="Irish"))
        assert await update() == (["seven", "Irish"], 3)
        local_story.keep = Retention(keep_versions=1)
        local_story.sees(A, page(Fees="eight", Law="Irish"))
        assert await update() == (["eight"], 2)


def test_a_real_model_finds_a_section_by_its_meaning(local_story, monkeypatch, capsys):
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download(MODEL, "onnx/model.onnx")
    except (OSError, hub.errors.HfHubHTTPError) as error:
        pytest.skip(f"{MODEL} cannot be downloaded: {error}")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [str(EXAMPLE), *arguments])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        return capsys.readouterr().out

    shop = {"Shipping": "Parcels arrive in two days.", "Refunds": "We repay you within a week."}
    local_story.sees(A, page(**shop))
    assert run("--model", MODEL, "update") == "Sections embedded: 2\n"
    local_story.sees(A, page(**shop, Pets="Dogs are welcome in our stores."))
    assert run("update") == "Sections embedded: 1\n"
    for question, heading in [
        ("Can I get my money back?", "Refunds"),
        ("May my puppy come?", "Pets"),
    ]:
        assert run("search", question).splitlines()[0].endswith(f"{A}\t{heading}")
    with pytest.raises(SystemExit, match="this index was made with"):
        run("--model", "another", "update")
