"""Keep a vector index current from a crawl, embedding only the sections that changed.

    pip install onnxruntime "tokenizers>=1" huggingface-hub
    python vector_index.py --model Xenova/all-MiniLM-L6-v2 update    # or: update --follow
    python vector_index.py search "can I get my money back?"

The model is a name on Hugging Face or a folder, with tokenizer.json and onnx/model.onnx. Its
tokens' vectors are averaged, as most sentence-transformers expect. The index remembers it.

Each change is committed together with its id, so the script can be killed at any moment and goes
on where it was. Start it before retention drops the pages' `added` events (see keep_events).
"""

import argparse
import asyncio
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

from scheduler import Change, Crawler, RecrawlError, Section

Embed = Callable[[str], np.ndarray]

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS sections (id TEXT PRIMARY KEY, url TEXT, heading TEXT, vector BLOB);
CREATE INDEX IF NOT EXISTS sections_of_page ON sections (url);
"""


def load_model(name: str) -> Embed:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer, Truncation

    def file(path: str) -> str:
        return str(Path(name, path)) if Path(name).is_dir() else hf_hub_download(name, path)

    tokenizer = Tokenizer.from_file(file("tokenizer.json")).compile()
    model = onnxruntime.InferenceSession(file("onnx/model.onnx"))

    def embed(text: str) -> np.ndarray:
        tokens = tokenizer.encode(text, padding=None, truncation=Truncation(512))
        given = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        inputs = {each.name: np.array([given[each.name]]) for each in model.get_inputs()}
        vector = model.run(None, inputs)[0][0].mean(axis=0)
        return (vector / np.linalg.norm(vector)).astype(np.float32)

    return embed


async def update(index: sqlite3.Connection, embed: Embed, db: str | None, follow: bool) -> int:
    """Returns how many sections were embedded."""
    embedded = 0
    async with Crawler(db) as crawler:
        feed = crawler.changes(after=fact(index, "last_id"), follow=follow, sections=True)
        async for change in feed:
            held = index.execute("SELECT id FROM sections WHERE url = ?", (change.url,))
            held = {section for (section,) in held}
            wanted = await sections_to_hold(crawler, change, held)
            new = [section for section in wanted if section.id not in held]
            stale = held - {*change.sections.kept, *(section.id for section in wanted)}
            with index:
                index.executemany("DELETE FROM sections WHERE id = ?", [(one,) for one in stale])
                for section in new:
                    heading = " > ".join(section.path)
                    vector = embed(f"{heading}\n{section.markdown}").tobytes()
                    row = (section.id, change.url, heading, vector)
                    index.execute("INSERT INTO sections VALUES (?, ?, ?, ?)", row)
                index.execute("REPLACE INTO facts VALUES ('last_id', ?)", (change.id,))
            embedded += len(new)
    return embedded


async def sections_to_hold(crawler: Crawler, change: Change, held: set[str]) -> list[Section]:
    if held.issuperset(change.sections.kept):
        return list(change.sections.added)
    # The page is now cut in another way, as after a new `select`.
    return await crawler.sections(change.url, version=change.version)


def search(index: sqlite3.Connection, embed: Embed, question: str) -> None:
    wanted = embed(question)
    rows = index.execute("SELECT vector, url, heading FROM sections")
    scored = ((np.frombuffer(vector, np.float32) @ wanted, *rest) for vector, *rest in rows)
    for score, url, heading in sorted(scored, reverse=True)[:5]:
        # Crawled text may hold terminal escapes.
        print(f"{score:.2f}", url, "".join(filter(str.isprintable, heading)), sep="\t")


def fact(index: sqlite3.Connection, name: str):
    return index.execute("SELECT max(value) FROM facts WHERE name = ?", (name,)).fetchone()[0]


def model_of(index: sqlite3.Connection, named: str | None) -> Embed:
    known = fact(index, "model")
    if not (name := named or known):
        sys.exit("vector_index: name a model, as in --model Xenova/all-MiniLM-L6-v2")
    if known not in (None, name):
        sys.exit(f"vector_index: this index was made with {known}; name another --index")
    try:
        embed = load_model(name)
    except Exception as error:  # each of the three libraries has errors of its own
        sys.exit(f"vector_index: cannot load {name}: {error}")
    with index:
        index.execute("REPLACE INTO facts VALUES ('model', ?)", (name,))
    return embed


def main() -> None:
    parser = argparse.ArgumentParser(description="A vector index of a crawl.")
    parser.add_argument("--db", help="the crawl (default: recrawl.db)")
    parser.add_argument("--index", default="vectors.db", help="the index (default: vectors.db)")
    parser.add_argument("--model", help="a name on Hugging Face, or a folder")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("update").add_argument("--follow", action="store_true")
    commands.add_parser("search").add_argument("question")
    arguments = parser.parse_args()

    try:
        with closing(sqlite3.connect(arguments.index)) as index:
            index.executescript(SCHEMA)
            embed = model_of(index, arguments.model)
            if arguments.command == "search":
                search(index, embed, arguments.question)
            else:
                count = asyncio.run(update(index, embed, arguments.db, arguments.follow))
                print(f"Sections embedded: {count}")
    except (RecrawlError, sqlite3.Error) as error:
        sys.exit(f"vector_index: {error}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
