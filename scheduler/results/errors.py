"""The store's failures, as the errors that users see."""

from collections.abc import Iterator
from contextlib import contextmanager

from scheduler.errors import InputError, RecrawlError
from store.errors import StoreError, UnusableDatabaseError

__all__ = ["StoreError", "public_errors"]


@contextmanager
def public_errors() -> Iterator[None]:
    try:
        yield
    except UnusableDatabaseError as error:
        raise InputError(str(error)) from error
    except StoreError as error:
        raise RecrawlError(str(error)) from error
