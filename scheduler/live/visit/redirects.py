"""Where a reply leads next: by a redirect, a refresh or a lone frame. No I/O."""

from scheduler.content.head import forwarding_target, may_instruct
from scheduler.content.session_ids import without_session
from scheduler.fetch.cookies import HopCookies
from scheduler.fetch.reply import REDIRECTS, Fault, Reply, failure, redirect_target
from scheduler.fetch.transport import Request
from scheduler.urls import host_of, origin_of

_MAX_HOPS = 10
_LASTING = (301, 308)


class RedirectChain:
    """The hops of one fetch. `request` is the one to send next.

    With `in_pages`, a page that only forwards its visitor counts as a temporary redirect.
    """

    def __init__(self, request: Request, *, in_pages: bool) -> None:
        self.request, self._first, self._in_pages = request, request.url, in_pages
        self._seen = {(request.url, "")}  # with another cookie, a URL may give another answer
        self._cookies = HopCookies()
        self._lasting = True
        self._moved_to: str | None = None
        self._moved_by = 0
        self._forward: tuple[str, str] | None = None

    def follow(self, reply: Reply) -> Reply | None:
        """The fetch's result if it ends with this reply, or None if there is another hop."""
        if redirects := reply.status in REDIRECTS:
            target = redirect_target(reply)
            if target is None:
                return failure(reply.url, Fault.REDIRECTS, "a redirect names no http or https URL")
        else:
            if not self._in_pages:
                return self.ending_in(reply)
            if not may_instruct(reply.body, reply.headers):
                return self.ending_in(reply._replace(plain=True))
            is_page = reply.status == 200
            target = forwarding_target(reply.body, reply.headers, reply.url) if is_page else None
            if target is None:
                return self.ending_in(reply)
        self._cookies.take(reply)
        cookies = self._cookies.header_for(target)
        if (target, cookies) in self._seen and not redirects:
            return self.ending_in(reply)  # a browser would show these pages in turn
        if (target, cookies) in self._seen or len(self._seen) > _MAX_HOPS:
            return failure(reply.url, Fault.REDIRECTS, "the redirects loop, or are too many")
        self._seen.add((target, cookies))
        if not redirects and self._forward is None:
            self._forward = reply.url, target
        self._lasting = self._lasting and reply.status in _LASTING
        if (address := without_session(target)) == without_session(self._first):
            self._moved_to = None
        elif self._lasting:
            self._moved_to, self._moved_by = address, self._moved_by or reply.status
        self.request = self.request._replace(
            url=target,
            validators=None,  # they belong to one URL: another could match them by chance
            private_ok=self.request.private_ok and reply.private,
            credentials=may_share_credentials(self._first, target),
            cookies=cookies,
        )
        return None

    def ending_in(self, reply: Reply) -> Reply:
        if self._moved_to is None and self._forward is None:
            return reply
        moved_by = self._moved_by if self._moved_to else 0
        return reply._replace(moved_to=self._moved_to, forward=self._forward, moved_by=moved_by)


def may_share_credentials(first: str, url: str) -> bool:
    """Within one origin, or up from http to https: never to another host, never into the clear."""
    return origin_of(url) == origin_of(first) or (
        host_of(url) == host_of(first) and url.startswith("https:")
    )
