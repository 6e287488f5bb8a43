import os
import shutil
import subprocess

import pytest

from benchmarks.git_trace import trace

START = 1_700_000_000


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_history_becomes_a_trace_of_the_files_that_last(tmp_path):
    def commit(time, *names):
        for name in names:
            (tmp_path / name).write_text(str(time))
        who = {"NAME": "test", "EMAIL": "test@example.org", "DATE": f"{START + time} +0000"}
        env = {f"GIT_{role}_{key}": who[key] for role in ("AUTHOR", "COMMITTER") for key in who}
        env |= {"PATH": os.environ["PATH"]}
        for command in (["init"], ["add", "."], ["commit", "-m", "edit"]):
            subprocess.run(["git", *command], cwd=tmp_path, env=env, check=True)

    commit(0, "a.md", "é b.md", "still.md", "other.txt")
    commit(50, "a.md")
    commit(300, "a.md", "é b.md", "other.txt", "late.md")
    commit(1100, "a.md")
    assert trace(tmp_path, "HEAD", r".*\.md", 1000) == [
        ("a.md", 200),
        ("a.md", 1000),
        ("é b.md", 200),
        ("still.md", ""),
    ]
    with pytest.raises(SystemExit, match="shorter than the window"):
        trace(tmp_path, "HEAD", ".*", 5000)
