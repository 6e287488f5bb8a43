"""Notice when a `select` rule no longer finds what it was written for."""

from scheduler.detect.comparison import ReplyComparison


async def note_unmatched(comparison: ReplyComparison) -> None:
    """Note a rule that finds nothing at all, and each selector that used to match on this page.

    One selector of several may rightly be meant for other pages.
    """
    url, host = comparison.held.page.url, comparison.held.host
    unmatched = comparison.reading.unmatched
    if 0 < len(unmatched) < len(comparison.rules.select):
        stored = await comparison.stored() if comparison.differs else None
        unmatched = tuple(
            selector
            for selector in unmatched
            if url in host.unmatched.get(selector, ())
            or (stored and selector not in stored[1].unmatched)
        )
    if unmatched or host.unmatched:
        host.note_unmatched(url, unmatched)
