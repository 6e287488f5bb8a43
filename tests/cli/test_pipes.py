import os
import subprocess

import pytest

from tests.command import COMMAND
from tests.story import A, html


@pytest.mark.parametrize("command", [("status",), ("pages", "--csv"), ("changes", "--follow")])
def test_a_reader_that_leaves_is_no_error(local_story, command):
    local_story.sees(A, html("first"))
    local_story.add(*(f"https://a.test/{number}" for number in range(500)))
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *command], stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
