import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from scheduler.errors import UnreadableError
from scheduler.pdf import reader
from scheduler.pdf.reader import read_pdf
from tests.pdfs import pdf


def test_text_and_title():
    found = read_pdf(pdf("One line\nAnother", "", "Page three", title="A  report"))
    assert found == ("A report", "One line\nAnother\n\nPage three")


@pytest.mark.parametrize(
    ("printed", "text"),
    [
        ("The infor-\nmation", "The information"),
        ("THIS AGREE-\nMENT", "THIS AGREEMENT"),
        ("On COVID-\n19", "On COVID-19"),
        ("The Anglo-\nSaxons", "The Anglo-Saxons"),
        ("An EU-\nwide rule", "An EU-wide rule"),
        ("Re-sign, or re-\nsign", "Re-sign, or re-sign"),
    ],
)
def test_a_hyphen_at_a_lines_end_stays_where_it_belongs_to_the_word(printed, text):
    assert read_pdf(pdf(printed)).text == text


def test_one_that_needs_a_password_has_no_text():
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'1' * 64}>/U<{'2' * 64}>>>/ID[<00><00>]"
    assert read_pdf(pdf("Secret").replace(b"/Info", lock.encode() + b"/Info")).text == ""


def test_each_thread_gets_its_own_text():
    texts = [f"Number {number}" for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        assert [found.text for found in pool.map(read_pdf, map(pdf, texts))] == texts


def test_a_broken_or_slow_one_costs_only_itself(monkeypatch):
    with pytest.raises(UnreadableError, match="is broken"):
        read_pdf(pdf("Cut short")[:60])
    with monkeypatch.context() as patch, pytest.raises(UnreadableError, match="took more than"):
        patch.setattr(reader, "TIME_LIMIT", 0.001)
        read_pdf(pdf(*["A long report\n" * 40] * 2000))
    assert read_pdf(pdf("The next")).text == "The next"


def test_no_child_outlives_a_killed_parent():
    script = (
        "import os, sys; from scheduler.pdf import reader;"
        "reader.read_pdf(sys.stdin.buffer.read());"
        "print(reader._idle.get()._process.pid, flush=True); os.kill(os.getpid(), 9)"
    )
    done = subprocess.run([sys.executable, "-c", script], input=pdf("Text"), capture_output=True)
    deadline = time.monotonic() + 30
    with suppress(FileNotFoundError, ProcessLookupError):
        while ") Z " not in Path(f"/proc/{int(done.stdout)}/stat").read_text():
            assert time.monotonic() < deadline
            time.sleep(0.02)
