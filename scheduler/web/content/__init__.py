"""From a body to what is compared. Nothing here does I/O or reads a clock."""

from scheduler.web.content.markup import check_selectors
from scheduler.web.content.reading import Reading, Rules, read

__all__ = ["Reading", "Rules", "check_selectors", "read"]
