"""The real browser that some tests need."""

import os
import shutil

import pytest

from scheduler.fetch.browser.transport import PROGRAMS


def find_chromium():
    if path := next(filter(None, map(shutil.which, PROGRAMS)), None):
        return path
    reason = "no Chromium on PATH; install one to run the browser tests"
    if os.environ.get("RECRAWL_TEST_REQUIRE_SERVICES") == "1":
        pytest.fail(reason)
    pytest.skip(reason)
