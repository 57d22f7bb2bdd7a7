"""A float32 tanh with neither tables nor branches, so that it vectorises on any processor.

tanh |x| = t / (t + 2), where t = exp(2|x|) - 1. With 2|x| = n ln 2 + r, t is 2ⁿ (exp(r) - 1) + (2ⁿ - 1), and r is small
enough for a short Taylor series. The relative error is under 2e-7.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..._numba import compiled

_ONE, _TWO = np.float32(1), np.float32(2)
_SATURATED = np.float32(20)  # By then, tanh rounds to 1.
_OVER_LN2 = np.float32(1 / math.log(2))
_LN2_HEAD = np.float32(355 / 512)  # It has so few bits that its product with n is exact.
_LN2_TAIL = np.float32(math.log(2) - 355 / 512)
_ROUNDER = np.float32(1.5 * 2**23 + 127)  # A sum with this is whole, and its low bits are a float's biased exponent.
_C2, _C3, _C4, _C5, _C6, _C7 = (np.float32(1 / math.factorial(power)) for power in range(2, 8))


@compiled(nogil=True, fused=True)
def overwrite(values: NDArray[np.float32]) -> None:
    for index in range(len(values)):
        x = values[index]
        twice = _SATURATED if _TWO * abs(x) > _SATURATED else _TWO * abs(x)  # NaN stays NaN.
        rounded = np.float32(twice * _OVER_LN2 + _ROUNDER)
        n, two_to_the_n = rounded - _ROUNDER, np.int32(rounded.view(np.int32) << 23).view(np.float32)
        r = twice - n * _LN2_HEAD - n * _LN2_TAIL
        series = r + r * r * (_C2 + r * (_C3 + r * (_C4 + r * (_C5 + r * (_C6 + r * _C7)))))
        t = two_to_the_n * series + (two_to_the_n - _ONE)
        values[index] = np.copysign(t / (t + _TWO), x)
