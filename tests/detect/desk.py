"""Drive the judge in virtual time: the test plays the server, the store and the crawl loop."""

from contextlib import nullcontext
from email.utils import formatdate

from multidict import CIMultiDict

from scheduler.detect.host_notes import HostNotes
from scheduler.detect.interface import HeldCopy
from scheduler.detect.judge import Judge
from scheduler.detect.trust import standings
from scheduler.fetch.reply import Reply, Validators
from scheduler.pdf.reader import read_pdf
from scheduler.settings import make_settings
from store.rows import Copy, Page

CYCLE = 3600.0
START = 1_800_000_017.0
PROSE = "The parcel leaves our depot on the day after you order it, and is insured in full. " * 4


def article(extra="", title="Delivery"):
    return f"<title>{title}</title><main><p>{PROSE}</p><div>{extra}</div></main>"


def http_date(time):
    return formatdate(time, usegmt=True)


class Desk:
    """`serve[page]` is HTML, a status, (HTML, headers), or a function that gives one of those."""

    def __init__(self, pages=1, cycle=CYCLE, gap=1.0, **settings):
        self.judge = Judge(make_settings(settings))
        self.host = HostNotes("a.example", pages=pages)
        self.pages = [Page(n, f"http://a.example/p{n}", 1, 1.0, True, None) for n in range(pages)]
        self.serve = {n: article(title=f"Page {'abcdefghijklmnopqrst'[n]}") for n in range(pages)}
        self.copies, self.versions, self.sketches = {}, {}, {}
        self.events, self.sent = [], []
        self.time, self.cycle, self.gap = START, cycle, gap
        self.reads = self.extra_fetches = 0
        self.can_refetch = True

    def held(self, page=0, arm=0):
        return HeldCopy(self.pages[page], arm, self.copies.get((arm, page), Copy()), self.host)

    def trust(self, subject):
        return standings(self.host.dump())[subject]

    async def visit(self, page=0, *, after=None, probe=False, arm=0):
        self.time += self.cycle / len(self.pages) if after is None else after
        self._page = page
        held = self.held(page, arm)
        sent = self.judge.validators_to_send(held, probe=probe)
        judgement = await self.judge.judge(held, self.fetch(sent), self, sent=sent, probe=probe)
        assert judgement.copy.visits == held.copy.visits + 1
        self.copies[arm, page] = judgement.copy
        if judgement.version:
            self.versions[arm, page, judgement.copy.version] = judgement.version
        if sketch := judgement.sketch:
            self.sketches[arm, page] = sketch._replace(body=sketch.body or judgement.version.body)
        if judgement.event:
            self.events.append((page, judgement.event))
        return judgement

    async def verdicts(self, count, page=0, **options):
        return [(await self.visit(page, **options)).verdict for _ in range(count)]

    async def see(self, *answers, page=0, **options):
        """A visit for each answer in turn."""
        verdicts = []
        for self.serve[page] in answers:
            verdicts += await self.verdicts(1, page, **options)
        return verdicts

    async def round(self):
        return [(await self.visit(page)).verdict for page in range(len(self.pages))]

    async def score(self, arms, page=0):
        self._page = page
        copies = [self.held(page, arm) for arm in arms]
        return await self.judge.stale_copies(copies, self.fetch(None), self)

    def now(self):
        return self.time

    async def prepay(self, fetches):
        pass

    async def in_thread(self, work):
        return work()

    async def pdf_text(self, body):
        return read_pdf(body).text

    def in_turn(self, question):
        return nullcontext()

    async def stored(self, arm, number):
        self.reads += 1
        return self.versions.get((arm, self._page, number))

    async def sketch(self, arm):
        return self.sketches.get((arm, self._page))

    async def other_copies(self, arm):
        others = [(p, c) for (a, p), c in self.copies.items() if a == arm and p != self._page]
        good = [(page, copy.version) for page, copy in others if copy.state == "ok"]
        return [(self.pages[page].url, self.versions[arm, page, n]) for page, n in good[:4]]

    async def refetch(self, url=None):
        if not self.can_refetch:
            return None
        self.time += self.gap
        self.extra_fetches += 1
        return self.fetch(None, url and [page.url for page in self.pages].index(url))

    def fetch(self, validators, page=None):
        self.sent.append(validators)
        page = self._page if page is None else page
        url, answer = self.pages[page].url, self.serve[page]
        answer = answer() if callable(answer) else answer
        if isinstance(answer, Reply):
            return answer
        if isinstance(answer, int):
            return Reply(url, answer, {}, b"", Validators(None, None))
        body, given = (answer, {}) if isinstance(answer, str) else answer
        headers = CIMultiDict({"Content-Type": "text/html", "Date": http_date(self.time)} | given)
        own = Validators(*(headers.get(n, "").encode() or None for n in ("ETag", "Last-Modified")))
        if validators and (
            validators.etag == own.etag if validators.etag else validators[1] == own[1]
        ):
            return Reply(url, 304, headers, b"", own)
        return Reply(url, 200, headers, body.encode(), own)
