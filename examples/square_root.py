"""A policy of your own: recrawl simulate --policy uniform,examples.square_root:SquareRoot"""

import numpy as np

from scheduler import ObservedPages


class SquareRoot:
    """Visits go by the square root of a page's rate, and a page that outruns them gets few."""

    def shares(self, pages: ObservedPages) -> np.ndarray:
        cycle = len(pages.weight) / pages.budget
        # Half a change in one more cycle keeps a page in view that has not changed so far.
        rate = (pages.changed.sum(axis=1) + 0.5) / (pages.gaps.sum(axis=1) + cycle)
        shares = np.sqrt(pages.weight * rate)

        # A copy that is stale again at every visit is hardly worth making.
        hopeless = pages.changed[:, -8:].all(axis=1)
        shares[hopeless] /= 10
        return shares
