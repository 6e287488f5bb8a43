"""The errors that users see. Each message is one line, with the cause and the remedy."""


class RecrawlError(Exception):
    """Something failed that the input is not to blame for."""


class InputError(RecrawlError, ValueError):
    """An option, a file or a database cannot be used as given."""


class UnreadableError(InputError):
    """A document is broken, or too costly to read."""
