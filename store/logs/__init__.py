"""The history that `import` has taken from other crawlers' logs.

It is kept apart from `visits`, so that retention leaves it alone and no count takes it for
recrawl's own. `fetches.py` has its format, `table.py` stores it, and `evidence.py` gives it to a
run.
"""

from store.logs.fetches import hash_mark
from store.logs.table import last_hashes

__all__ = ["hash_mark", "last_hashes"]
