"""How rlcore's CPU loops are compiled. Importing numba is slow, so modules that use this load at first use."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., Any])


def compiled(*, nogil: bool = False, fused: bool = False, any_order: bool = False) -> Callable[[Loop], Loop]:
    """Compile a loop at its first call, and keep the result on disk if possible.

    If `fused`, a * b + c rounds once. With `any_order`, so it does, and a sum may be split among vector lanes.
    """
    liberties = {"contract", "reassoc"} if any_order else {"contract"}
    options: dict[str, Any] = {"nogil": nogil, "error_model": "numpy", "fastmath": (fused or any_order) and liberties}

    def decorate(loop: Loop) -> Loop:
        try:
            return cast(Loop, numba.njit(cache=True, **options)(loop))
        except RuntimeError:  # There is no folder that numba may write its cache to.
            return cast(Loop, numba.njit(**options)(loop))

    return decorate
