"""How much of a changed page `changes --sections` sends again, on pairs of real polls.

The archive holds polls/index.json, and N-before.html and N-after.html for each pair in it.
"""

import argparse
import json
import statistics
import tarfile

from scheduler.content.reading import CompareRules
from scheduler.content.sections import Section, split_sections
from scheduler.results.documents import content_of
from scheduler.results.sections import compare_sections
from store.rows import Version

URL = "https://example.com/terms"


def sections_of(body: bytes) -> list[Section]:
    version = Version(b"", body, "text/html; charset=utf-8", "[]")
    return split_sections(URL, content_of(version, URL, CompareRules()) or "")


def size(sections: list[Section]) -> int:
    return sum(len(section.markdown) for section in sections)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive")
    with tarfile.open(parser.parse_args().archive) as archive:
        files = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
    sent, whole, lengths = [], [], []
    for pair in json.loads(files["polls/index.json"])["pairs"]:
        if pair["label"] == "changed":
            names = (f"polls/{pair['pair']}-{side}.html" for side in ("before", "after"))
            before, after = (sections_of(files[name]) for name in names)
            sent.append(size(compare_sections(before, after).added))
            whole.append(size(after))
            lengths += [len(section.markdown) for section in after]
    shares = [part / all_of_it for part, all_of_it in zip(sent, whole, strict=True) if all_of_it]
    low, median, high = statistics.quantiles(shares, n=4)
    print(f"{len(sent)} changed pairs: {sum(sent) / sum(whole):.1%} of all characters sent again")
    print(f"Of a page: median {median:.1%}, quartiles {low:.1%} and {high:.1%}")
    print(f"{sent.count(0)} pairs send nothing, and {shares.count(1)} everything")
    long = sum(length > 2000 for length in lengths) / len(lengths)
    print(f"Sections: median {statistics.median(lengths):.0f} characters, {long:.1%} over 2,000")


if __name__ == "__main__":
    main()
