"""Addresses for pages that should never be fetched.

Their ports are held by this process, which does not listen, so a stray request reaches nobody else.
"""

import atexit
import socket


def _held_origin():
    held = socket.socket()
    atexit.register(held.close)
    held.bind(("127.0.0.1", 0))
    return f"http://127.0.0.1:{held.getsockname()[1]}"


NOWHERE, ELSEWHERE = _held_origin(), _held_origin()
