"""Find where many falling functions meet their targets, all in one pass over the pages."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from scheduler.model.closed_forms import Floats

Flags = NDArray[np.bool_]

_TOLERANCE = 1e-7
_MOST_STEPS = 200
_FARTHEST = 4096.0  # beyond the logarithm of any product of a few floats


def bracket_roots(
    total: Callable[[Floats, Flags], Floats], target: Floats, start: float
) -> tuple[Floats, Floats, Floats]:
    """Bracket each root. `total(x, unsolved)` need only be right where `unsolved` is set.

    Returns both ends, very close together, and the share of the low end in the blend that meets
    the target exactly. Blending matters because demand for freshness drops to 0 at a page's
    cut-off more steeply than floats can follow. This is Chandrupatla's method, which bisects at
    such steps. Where a function never meets its target, both ends are the farthest point tried.
    """
    unsolved = np.ones(len(target), dtype=bool)

    def excess(x: Floats) -> Floats:
        return total(x, unsolved) / target - 1

    # `a` is the newest point, `b` is across the root from it once that is found, and `c` is the
    # point last dropped.
    a = np.full(len(target), start)
    fa = excess(a)
    b, fb, c, fc = a, fa, a, fa
    stride = np.where(fa > 0, 1.0, -1.0) * np.clip(2 * np.abs(np.log(fa + 1 + 1e-9)), 0.1, 2)
    for _ in range(_MOST_STEPS):
        bracketed = (fa > 0) != (fb > 0)
        ended = np.where(bracketed, np.abs(b - a) < _TOLERANCE, a * np.sign(stride) >= _FARTHEST)
        unsolved = unsolved & ~ended & (fa != 0)
        if not unsolved.any():
            break
        with np.errstate(all="ignore"):
            xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
            smooth = (phi**2 < xi) & ((1 - phi) ** 2 < 1 - xi)
            t = fa / (fb - fa) * fc / (fb - fc)
            t += (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
            margin = _TOLERANCE / 4 / np.abs(b - a)
            t = np.clip(np.where(smooth, t, 0.5), margin, 1 - margin)
            further = np.clip(a + stride, -_FARTHEST, _FARTHEST)
            x = np.where(unsolved, np.where(bracketed, a + t * (b - a), further), a)
        fx = np.where(unsolved, excess(x), fa)
        crossed = (fx > 0) != (fa > 0)
        c, fc = np.where(crossed, b, a), np.where(crossed, fb, fa)
        b, fb = np.where(crossed, a, b), np.where(crossed, fa, fb)
        a, fa, stride = x, fx, np.where(bracketed, stride, 2 * stride)
    else:
        raise ArithmeticError("the allocation did not converge")
    between = bracketed & (fa != 0)
    b = np.where(between, b, a)
    share_of_a = np.divide(fb, fb - fa, out=np.ones(len(a)), where=between)
    share_of_b = np.divide(fa, fa - fb, out=np.zeros(len(a)), where=between)
    return np.minimum(a, b), np.maximum(a, b), np.where(a <= b, share_of_a, share_of_b)
