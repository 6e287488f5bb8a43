"""The program that reads PDFs: for each one on standard input, a line of JSON on standard output.

PDFium is native code that is not thread-safe, and its input comes from the web. Here a crash or a
hang costs one document. The program is run by its path, and imports nothing of recrawl.
"""

import faulthandler
import json
import sys
from contextlib import closing, suppress

_MOST_MEMORY = 2 << 30
_MOST_CHARACTERS = 20_000_000


def _read(body: bytes) -> dict[str, object]:
    import pypdfium2

    try:
        with pypdfium2.PdfDocument(body) as document:
            pages, size = [], 0
            for page in document:
                with closing(page), closing(page.get_textpage()) as text:
                    pages.append(text.get_text_range())
                if (size := size + len(pages[-1])) > _MOST_CHARACTERS:
                    return {"problem": f"holds more than {_MOST_CHARACTERS:,} characters"}
            title = ""
            with suppress(UnicodeError):
                title = document.get_metadata_value("Title")
            return {"title": title, "pages": pages}
    except pypdfium2.PdfiumError as error:
        locked = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        return {"title": "", "pages": []} if error.err_code in locked else {"problem": "is broken"}


def _serve() -> None:
    with suppress(ImportError, ValueError, OSError):  # not every system has this limit
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    while request := sys.stdin.buffer.readline():
        size, seconds = request.split()
        # The limit is kept here, so that it holds even once the parent has been killed.
        faulthandler.dump_traceback_later(float(seconds), exit=True)
        print(json.dumps(_read(sys.stdin.buffer.read(int(size)))), flush=True)
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _serve()
