"""A PDF is compared as the plain text that it holds. `scheduler.pdf` gets that text out."""

AS_TEXT = "text/plain; charset=utf-8"


def is_pdf(body: bytes) -> bool:
    return body.startswith(b"%PDF-")
