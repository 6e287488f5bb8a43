"""Finding out which parts of a site's links are new for each visitor, so as to leave them out."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from scheduler.content.reading import CompareRules, read
from scheduler.content.session_ids import id_like_parts, without_session
from scheduler.fetch.reply import Reply
from scheduler.inputs.sitemaps import ListedUrl
from scheduler.live.threads import in_background

Lister = Callable[[Reply], Sequence[ListedUrl]]

_MOST_TESTED = 50  # parts, for one source
_MOST_URLS = 5000  # a longer list is not made anew for each visitor


class VisitorIds:
    """The parts of one source's URLs that have been tested, and whether each is a visitor's id.

    A part is one if a second visitor is given other values for it, and a page has the same
    content without it. The first test alone would also catch a link to a random article.
    """

    def __init__(self, tested: dict[str, bool]) -> None:
        self.tested = tested
        self._ids = tuple(name for name, is_id in tested.items() if is_id)

    def strip(self, url: str) -> str:
        return without_session(url, self._ids)

    async def learn(
        self,
        reply: Reply,
        entries: Sequence[ListedUrl],
        listed: Lister,
        fetch: Callable[[str], Awaitable[Reply]],
    ) -> None:
        """Test the new parts of the `entries` that `listed` found in a reply. Most have none."""
        if len(self.tested) >= _MOST_TESTED or len(entries) > _MOST_URLS:
            return
        first = self._by_part(entries)
        names = [name for name in first if name not in self.tested]
        if not names or (again := await fetch(reply.url)).status != 200:
            return
        second = self._by_part(await in_background(partial(listed, again)))
        for name in names[: _MOST_TESTED - len(self.tested)]:
            if name in second and first[name].keys().isdisjoint(second[name]):
                url = next(iter(first[name].values()))
                replies = await fetch(url), await fetch(without_session(url, [name]))
                if await in_background(partial(_are_one_page, *replies)):
                    self._ids += (name,)
            self.tested[name] = name in self._ids

    def _by_part(self, entries: Sequence[ListedUrl]) -> dict[str, dict[str, str]]:
        """For each part that looks like an id: its values, and a URL that has each."""
        found: dict[str, dict[str, str]] = {}
        for url in (self.strip(entry.url) for entry in entries):
            for name, value in id_like_parts(url):
                found.setdefault(name, {}).setdefault(value, url)
        return found


def _are_one_page(*replies: Reply) -> bool:
    readings = (read(r.body, r.headers.get("Content-Type"), CompareRules()) for r in replies)
    return all(r.status == 200 for r in replies) and len({r.digest() for r in readings}) == 1
