"""What keeps the source easy to find one's way in. `lint-imports` checks the layers."""

import ast
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
FILES = [file for package in ("scheduler", "store") for file in (ROOT / package).rglob("*.py")]


@pytest.fixture(scope="module")
def classes():
    nodes = (node for file in FILES for node in ast.walk(ast.parse(file.read_bytes())))
    return [node for node in nodes if isinstance(node, ast.ClassDef)]


def test_no_two_classes_share_a_name(classes):
    names = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in names.items() if count > 1] == []


def test_each_class_says_what_it_is_for(classes):
    assert [node.name for node in classes if not ast.get_docstring(node)] == []


def test_no_folder_has_more_than_25_source_files():
    folder, count = Counter(file.parent for file in FILES).most_common(1)[0]
    assert count <= 25, folder
