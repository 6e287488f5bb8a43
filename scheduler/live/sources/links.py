"""Finding a site's pages by its links, for as long as it has no sitemap that lists any."""

from functools import partial

from scheduler.content.links import links_of
from scheduler.fetch.reply import Reply
from scheduler.inputs.sitemaps import ListedUrl
from scheduler.live.sources.document_read import DocumentRead
from scheduler.live.sources.documents import Document, Documents
from scheduler.live.sources.intake import PageIntake
from scheduler.live.threads import in_background
from scheduler.urls import host_of, origin_of
from store.sources import Source

DEFAULT_DEPTH = 3
DEFAULT_LINKED_PAGES = 10_000
MAX_LINKED_PAGES = 100_000


def choose_sitemaps_or_links(source: Source, documents: Documents) -> None:
    known = documents.by_url
    named = [document for document in known.values() if not document.guessed]
    if any(document.listed for document in named):
        documents.drop(url for url, d in known.items() if d.role == "page")
    elif source.url not in known and not any(
        d.read_at is None or (d.failures and d.passing) for d in named
    ):
        documents.add(source.url, Document("page", True))


async def follow_links(read: DocumentRead, documents: Documents, intake: PageIntake) -> None:
    """Add the pages that the document links to, and those to be read in turn."""
    source, url, document, wanted = read.source, read.url, read.document, intake.wanted
    if (reply := await read.fetch(None)) is None:
        return
    private = document.private_ok and reply.private
    limit = min(source.max_pages or DEFAULT_LINKED_PAGES, MAX_LINKED_PAGES)
    depth = DEFAULT_DEPTH if source.depth is None else source.depth
    seen = {url}
    if document.depth == 0:  # a site often lives at another name, such as www.
        intake.hosts = list(dict.fromkeys(map(host_of, (url, reply.url))))
        start = reply.moved_to or url
        first = wanted.among([ListedUrl(start)])
        await intake.add(read, first, private or start == url, limit, found=False)
        if not wanted.may_pass(reply.url):
            intake.warn(f"{url} leads to {reply.url}, which is outside what was asked for")
        seen = {url, start}
    if document.depth < depth and host_of(reply.url) in intake.hosts:
        links = wanted.to_follow(await _allowed_links(read, reply, intake, private))
        links = [link for link in links if link not in seen and link not in documents.by_url]
        await intake.add(read, wanted.among([*map(ListedUrl, links)]), private, limit)
        if document.depth + 1 < depth and intake.added < limit:
            for link in links[: max(0, limit - len(documents.by_url))]:
                documents.add(link, Document("page", private, None, document.depth + 1))
    read.keep(reply)
    if intake.added >= limit:  # their links could add nothing
        documents.drop(u for u, d in documents.by_url.items() if d.role == "page" and d.depth)


async def _allowed_links(
    read: DocumentRead, reply: Reply, intake: PageIntake, private: bool
) -> list[str]:
    entries = await in_background(partial(_links_in, reply))
    entries = [entry for entry in entries if host_of(entry.url) in intake.hosts]
    await intake.ids.learn(reply, entries, _links_in, partial(read.fetch_other, private_ok=private))
    links = dict.fromkeys(intake.ids.strip(entry.url) for entry in entries)
    rules = await read.gateway.rules(reply.url, private_ok=private)
    origin = origin_of(reply.url)
    return [
        link
        for link in links
        if isinstance(rules, Reply) or origin_of(link) != origin or rules.allows(link)
    ]


def _links_in(reply: Reply) -> list[ListedUrl]:
    return list(map(ListedUrl, links_of(reply.body, reply.headers.get("Content-Type"), reply.url)))
