"""The store's errors. Each message is one line, with the cause and the remedy."""


class StoreError(Exception):
    """The database failed."""


class UnusableDatabaseError(StoreError):
    """What was named is missing, not a crawl's database, from a newer release, or in use."""


class NoCrawlError(UnusableDatabaseError):
    """The database does not exist yet, or is empty."""


class AlreadyRunningError(UnusableDatabaseError):
    """Another run has the database, and this one cannot run beside it."""


class TransientStoreError(StoreError):
    """The same transaction may succeed later: the server is away, or another one was in the way."""
