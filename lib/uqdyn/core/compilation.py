"""The decorators that compile a function with numba, which needs no C compiler."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def compile_kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Apply `numba.njit` with `options`, caching on disk if a cache directory is writable."""
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # numba found no writable directory, so each process compiles for itself
        return njit(function, **options)


# Allows fused multiply-add and reassociation, but preserves NaN and infinity.
compile_fastmath = partial(compile_kernel, fastmath={"contract", "reassoc"})
# Strict IEEE arithmetic when called from Python; a compiled caller inlines it with its own flags.
compile_inline = partial(compile_kernel, inline="always")
