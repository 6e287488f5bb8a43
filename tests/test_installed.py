"""The product as users get it: installed somewhere else, with no checkout beside it."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.site import Site, html

ROOT = Path(__file__).resolve().parents[1]
UV = shutil.which("uv", path=ROOT / ".tools" / "bin") or shutil.which("uv")


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=170)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run(UV, "build", "--quiet", "--python", sys.executable, "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.skipif(UV is None, reason="needs uv, which `make test` installs")
@pytest.mark.parametrize("package", [wheel, git_url])
async def test_it_creates_its_database_and_crawls(package, tmp_path):
    home = tmp_path / "environment"
    run(UV, "venv", "--quiet", "--python", sys.executable, home)
    run(UV, "pip", "install", "--quiet", "--no-deps", "--python", home, package(tmp_path))
    # The libraries are borrowed. Their folder's own .pth files, which lead here, are not read.
    libraries = Path(sysconfig.get_path("purelib", vars={"base": str(home)}))
    (libraries / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    where = run(home / "bin" / "python", "-c", "import store; print(store.__file__)")
    assert where.startswith(os.fspath(home))

    command = home / "bin" / "recrawl"
    async with Site({"/": html("Installed and crawling.")}) as site:
        flags = ("--host-delay", "0", "--duration", "2s")
        await asyncio.to_thread(run, command, "run", site.url(), *flags)
    assert json.loads(run(command, "changes"))["url"] == site.url()
