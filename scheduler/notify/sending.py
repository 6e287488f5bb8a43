"""Has a child process hand one message to Apprise.

Apprise is slow to import, blocks, logs its URLs, and lets `requests` take logins from ~/.netrc. In
a process of its own none of that reaches the crawl, and a send that hangs can be ended.
"""

import asyncio
import json
import os
import sys
from contextlib import suppress

from scheduler.notify.courier import Refusal
from scheduler.notify.wording import Notice

TIME_LIMIT = 60.0
_PROGRAM = (sys.executable, "-P", "-m", "scheduler.notify.apprise_child")
_TRY_LATER = (408, 425, 429)


async def ask_apprise(url: str, notice: Notice | None) -> Refusal | None:
    """Send the notice. Without one, only see whether Apprise can use the URL."""
    environment = os.environ | {"NETRC": os.devnull}
    if trusted := os.environ.get("SSL_CERT_FILE"):
        environment.setdefault("REQUESTS_CA_BUNDLE", trusted)
    try:
        child = await asyncio.create_subprocess_exec(
            *_PROGRAM,
            stdin=asyncio.subprocess.PIPE,  # and not an argument, which `ps` would show
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            env=environment,
        )
    except OSError:
        return Refusal("no process could be started to send it")
    try:
        async with asyncio.timeout(TIME_LIMIT):
            printed, _ = await child.communicate(json.dumps([url, notice]).encode())
        outcome = json.loads(printed.splitlines()[-1])
    except TimeoutError:
        return Refusal("the receiver timed out")
    except (IndexError, ValueError):
        return Refusal("the process that sends it ended early")
    finally:
        if child.returncode is None:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()
    if outcome is None:
        return None
    if status := outcome.get("status"):
        lasting = status < 500 and status not in _TRY_LATER
        return Refusal.of_status(status, outcome["retry_after"], lasting=lasting)
    return Refusal(**outcome)
