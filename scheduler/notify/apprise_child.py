"""The process that `sending.py` starts: a URL and a notice in, and null or a failure out."""

import html
import json
import smtplib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests
from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat

from scheduler.notify.wording import AlertEntry, Notice, Wording

Failure = dict[str, Any]

# In plain text, these show each character as it is, and have no mentions.
_VERBATIM = {f"Notify{name}" for name in ("Email", "Form", "Gotify", "JSON", "Ntfy", "XML")}
_LONGEST_MESSAGE = 32_000
_ASSET = AppriseAsset(
    app_id="recrawl", app_desc="recrawl", image_url_mask="", image_url_logo="", image_path_mask=""
)


def send(url: str, notice: Notice | None) -> Failure | None:
    service = Apprise.instantiate(url, asset=_ASSET)
    if service is None:
        cause = "`to` is not a URL that Apprise can use, or its service needs another package"
        return {"cause": cause, "lasting": True}
    if notice is None:
        return None
    title, body, form = _message(service, notice)
    with _watching_answers() as failures:
        try:
            if service.notify(body=body, title=title, body_format=form, overflow="truncate"):
                return None
        except Exception as error:
            return {"cause": f"Apprise failed with {type(error).__name__}", "lasting": True}
    return failures[-1] if failures else {"cause": "the service cannot be reached, or said no"}


def _message(service: NotifyBase, notice: Notice) -> tuple[str, str, NotifyFormat]:
    form = service.resolve_format(NotifyFormat.TEXT)

    def formatted(text: str) -> str:
        if form == NotifyFormat.HTML:
            return html.escape(text, quote=False).replace("\n", "<br>\n")
        return text.replace("\n", "  \n") if form == NotifyFormat.MARKDOWN else text

    wording = Wording(
        room=min(service.body_maxlen or _LONGEST_MESSAGE, _LONGEST_MESSAGE),
        inert=type(service).__name__ not in _VERBATIM or form == NotifyFormat.MARKDOWN,
        size=lambda text: len(formatted(text).encode()),  # some services count bytes
    )
    title, body = wording.compose(notice)
    if service.title_maxlen <= 0:
        title, body = "", f"{title}\n{body}"
    return title, formatted(body), form


@contextmanager
def _watching_answers() -> Iterator[list[Failure]]:
    """Apprise says only that a send failed, and not whether it is worth trying again."""
    failures: list[Failure] = []
    send_request, read_reply = requests.Session.send, smtplib.SMTP.getreply

    def watch_http(*given: Any, **options: Any) -> requests.Response:
        try:
            response = send_request(*given, **options)
        except requests.RequestException as error:
            failures.append({"cause": _cause(error)})
            raise
        if response.status_code >= 300:
            wait = response.headers.get("Retry-After", "")
            failures.append({"status": response.status_code, "retry_after": wait})
        elif not failures:  # some services say no in the body of a 200
            failures.append({"cause": "the service did not accept the message", "lasting": True})
        return response

    def watch_smtp(connection: smtplib.SMTP) -> tuple[int, bytes]:
        code, text = read_reply(connection)
        if code >= 400:
            failures.append({"cause": f"the mail server answered {code}", "lasting": code >= 500})
        return code, text

    requests.Session.send, smtplib.SMTP.getreply = watch_http, watch_smtp  # type: ignore[method-assign,assignment]
    try:
        yield failures
    finally:
        requests.Session.send, smtplib.SMTP.getreply = send_request, read_reply  # type: ignore[method-assign]


def _cause(error: requests.RequestException) -> str:
    if isinstance(error, requests.Timeout):
        return "the receiver timed out"
    if isinstance(error, requests.exceptions.SSLError):
        return "TLS failed"
    return "cannot connect to the receiver"


def main() -> None:
    url, given = json.load(sys.stdin)
    notice = Notice([AlertEntry(*entry) for entry in given[0]], given[1]) if given else None
    print("\n" + json.dumps(send(url, notice)))


if __name__ == "__main__":
    main()
