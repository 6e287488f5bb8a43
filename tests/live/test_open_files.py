import asyncio
import resource
import subprocess
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from tests.command import COMMAND
from tests.live.crawling import pages
from tests.site import Site, html, until


@pytest.mark.parametrize("hard", [128, resource.getrlimit(resource.RLIMIT_NOFILE)[1]])
async def test_a_run_raises_a_low_limit_on_open_files_or_fits_within_it(hard):
    async def slowly(_):
        await asyncio.sleep(0.3)
        return html("A page")

    async with AsyncExitStack() as stack:
        sites = [await stack.enter_async_context(Site({"/": slowly})) for _ in range(150)]
        Path("urls.txt").write_text("\n".join(site.url() for site in sites))
        run = await asyncio.create_subprocess_exec(
            *[*COMMAND, "run", "urls.txt", "--host-delay", "0", "--max-rate", "1000/s"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, hard)),
            stderr=subprocess.PIPE,
        )
        try:
            await until(lambda: run.returncode is not None or all(s.hits("/") for s in sites), 90)
            await until(lambda: "new" not in {page["state"] for page in pages().values()})
        finally:
            if run.returncode is None:
                run.terminate()
            said = (await run.communicate())[1].decode()
    assert "open files" not in said
    assert [page["state"] for page in pages().values()] == ["ok"] * 150
