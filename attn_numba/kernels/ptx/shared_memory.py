"""Asking for more than 48 KiB of shared memory for a block."""

from functools import partial
from numbers import Integral
from typing import Any

from attn_numba.cards import DEFAULT_SHARED_BYTES
from attn_numba.kernels import numba_internals


def allow_shared_memory(kernel: Any, n_bytes: int) -> None:
    """Let launches of a `@cuda.jit` kernel ask for up to `n_bytes` of dynamic shared memory. Call it on the host.

    Without this, a block's static and dynamic shared memory together end at 48 KiB, however much the card has. It is
    CUDA's `cudaFuncAttributeMaxDynamicSharedMemorySize`, and holds for every type of argument until the next such
    call. If the card has less than is asked for, the next launch says so, at the latest.
    """
    if not hasattr(kernel, "forall"):
        raise TypeError(f"kernel must be a function decorated with @cuda.jit, with no [grid, block], not {kernel!r}")
    if isinstance(n_bytes, bool) or not isinstance(n_bytes, Integral):
        raise TypeError(f"n_bytes must be an integer, not {n_bytes!r}")
    if n_bytes < 0:
        raise ValueError(f"n_bytes must be 0 or more, not {n_bytes}")
    numba_internals.limit_dynamic_shared(kernel, partial(dynamic_limit, kernel.py_func.__name__, int(n_bytes)))
    kernel.allowed_shared_bytes = int(n_bytes)


def allowed_bytes(kernel: Any) -> int:
    """What `allow_shared_memory` was last told for this kernel."""
    return getattr(kernel, "allowed_shared_bytes", 0)


def dynamic_limit(name: str, allowed: int, static_bytes: int, card_bytes: int) -> int:
    """The most dynamic shared memory that `kernel[grid, block, stream, n]` may ask for, on either device."""
    if static_bytes + allowed > card_bytes:
        besides = f", beside the {static_bytes:,} that the kernel declares" if static_bytes else ""
        raise ValueError(
            f"ptx.allow_shared_memory({name}, {allowed}) asks for {allowed:,} bytes of shared memory"
            f"{besides}, and this GPU has {card_bytes:,} for a block. Ask for {card_bytes - static_bytes:,} at most."
        )
    return max(allowed, DEFAULT_SHARED_BYTES - static_bytes)
