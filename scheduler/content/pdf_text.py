"""A PDF is compared as the plain text that it holds. `scheduler.pdf` gets that text out."""

import re

AS_TEXT = "text/plain; charset=utf-8"
# The script that makes a PDF often lets blank lines or a byte-order mark out first.
_START = re.compile(rb"(?:\s|\xef\xbb\xbf){0,300}%PDF-")


def is_pdf(body: bytes) -> bool:
    return _START.match(body) is not None
