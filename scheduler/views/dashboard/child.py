"""The dashboard in a process of its own, so that no view can hold up the crawl's event loop.

The parent writes one line of JSON to the child's standard input, and the child answers with one
line once it listens. The child ends when that input closes, which the system does for a parent
that was killed.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from scheduler.errors import InputError, RecrawlError
from scheduler.views.dashboard.listening import (
    allowed_names,
    given_token,
    listen,
    parse_address,
    url_of,
)

_NICENESS = 10


@contextmanager
def in_child(target: str, address: str, hosts: Sequence[str], config: str | None) -> Iterator[str]:
    """Yields the dashboard's URL. The database need not exist yet."""
    with subprocess.Popen(
        # Without -P, a folder named "store" in the working directory would be imported.
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        text=True,
        start_new_session=True,  # Ctrl-C is for the parent
    ) as child:
        assert child.stdin is not None and child.stdout is not None
        try:
            # Not as arguments, where other users could read the database's password.
            print(json.dumps([target, address, list(hosts), config]), file=child.stdin, flush=True)
            answer = json.loads(child.stdout.readline() or "{}")
            if "error" in answer:
                raise InputError(answer["error"])
            if "url" not in answer:
                raise RecrawlError("the dashboard did not start; try `recrawl serve` to see why")
            yield answer["url"]
        finally:
            child.kill()  # what it has answered is committed, so it has nothing to finish


def _main() -> None:
    target, text, hosts, config = json.loads(sys.stdin.readline())
    try:
        address = parse_address(text)
        names = allowed_names(address, hosts)
        given_token()  # so that a fault in it is told
        listener = listen(address)
    except InputError as error:
        print(json.dumps({"error": str(error)}), flush=True)
        return
    print(json.dumps({"url": url_of(listener)}), flush=True)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(_NICENESS)

    from scheduler.views.dashboard.server import serve

    serve(target, listener, names, config)


def _end_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)


if __name__ == "__main__":
    _main()
