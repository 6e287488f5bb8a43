"""Crawls with a chosen history, stored by the real writer."""

import json

import xxhash

from scheduler.urls import host_of
from store.pages import add_pages, ensure_host
from store.reads.pages import find_page
from store.rows import Copy, Estimate, HostUpdate, NewPage, Period, Version, VisitRecord
from store.run.retention import Retention
from store.run.writer import Writer

START = 1_700_000_000.0  # 2023-11-14T22:13:20Z
A, B, C = "https://a.test/one", "https://a.test/two", "https://b.test:8443/three"


def html(*paragraphs):
    inner = "".join(f"<p>{text}</p>" for text in paragraphs)
    return f"<html><body><nav>Menu</nav><main>{inner}</main></body></html>".encode()


class Story:
    """Each visit comes a minute after the one before."""

    def __init__(self, db):
        self.db = db
        self.keep = Retention()
        self.now = START
        self._copies = {}

    def add(self, *urls, weight=None):
        add_pages(self.db, [NewPage(url, host_of(url), weight) for url in urls], START)

    def write(self, *items):
        with Writer(self.db, self.keep, gather=0) as writer:
            writer.submit_all(items)

    def sees(self, url, body, content_type="text/html", headers=(), *, announced=True):
        """A first copy, or a change."""
        copy = self._copies.get(url, Copy())
        pairs = json.dumps([("Content-Type", content_type), *headers])
        version = Version(xxhash.xxh3_128_digest(body), body, content_type, pairs)
        verdict, event = ("changed", "changed") if copy.version else ("first", "added")
        self._visit(
            url,
            verdict,
            200,
            version,
            event if announced else None,
            version=copy.version + 1,
            seen_hash=version.body_hash,
            changes=copy.version,
            changed_at=self.now if copy.version else None,
        )

    def sees_no_change(self, url, body=None):
        """A 304, or a 200 with this body."""
        if body is None:
            self._visit(url, "unchanged", 304)
        else:
            self._visit(url, "unchanged", 200, seen_hash=xxhash.xxh3_128_digest(body))

    def loses(self, url, state, detail=None, status=None):
        verdict = "failed" if state == "failing" else state
        event = state if state in ("gone", "moved") else None
        self._visit(url, verdict, status, None, event, state=state, detail=detail, failures=1)

    def plans(self, url, rate, interval, next_visit):
        self.write(Estimate(0, find_page(self.db, url)[0].id, rate, interval, next_visit))

    def host(self, name, **values):
        self.write(HostUpdate(ensure_host(self.db, name), **values))

    def period(self, start, end, **sums):
        self.write(
            Period(**{"arm": 0, "covered": end - start} | sums, started_at=start, ended_at=end)
        )

    def _visit(self, url, verdict, status, stored=None, event=None, **changes):
        if url not in self._copies:
            self.add(url)
        before = self._copies.get(url, Copy())
        gap = self.now - before.checked_at if verdict in ("changed", "unchanged") else None
        if "state" not in changes:
            changes |= {"state": "ok", "checked_at": self.now, "failures": 0}
        copy = self._copies[url] = before._replace(visits=before.visits + 1, **changes)
        page, host = find_page(self.db, url)[0], ensure_host(self.db, host_of(url))
        outcome = (self.now, verdict, gap, None, status, False, stored, event)
        self.write(VisitRecord(0, page.id, host, copy, self.now + 600, *outcome))
        self.now += 60
