"""The 48 KiB of shared memory at which `kernel[grid, block, stream, n]` ends, unless the kernel has opted in."""

from typing import Any

from attn_numba.cards import ARCHITECTURES, DEFAULT_SHARED_BYTES, Capability
from attn_numba.kernels.ptx.shared_memory import allowed_bytes, dynamic_limit
from attn_numba.sim.python import compile_kernel
from attn_numba.sim.report import Fault, Finding


def refusal(kernel: Any, args: tuple[Any, ...], dynamic: int, capability: Capability) -> Finding | None:
    """Why a GPU would refuse this much shared memory. What no opting in can mend is left for the launch to find."""
    allowed = allowed_bytes(kernel)
    if not dynamic and not allowed:
        return None
    try:
        program = compile_kernel(kernel, args)
    except Fault:
        return None
    name, static, most = (
        kernel.py_func.__name__,
        program.static_bytes("shared"),
        ARCHITECTURES[capability].shared_bytes_per_block,
    )
    if static > DEFAULT_SHARED_BYTES:
        return None
    try:
        if dynamic <= dynamic_limit(name, allowed, static, most) or static + dynamic > most:
            return None
    except ValueError as error:
        return Fault("launch-limit", str(error)).finding(program.line)
    besides = f", beside the {static:,} that the kernel declares" if static else ""
    so_far = f" So far it has been allowed {allowed:,}." if allowed else ""
    message = (
        f"This launch asks for {dynamic:,} bytes of dynamic shared memory{besides}. A GPU gives a block 48 KiB "
        f"({DEFAULT_SHARED_BYTES:,} bytes) in all, unless the kernel has opted in to more.{so_far} Before the launch, "
        f"call ptx.allow_shared_memory({name}, {dynamic}), with ptx from attn_numba.kernels."
    )
    return Fault("launch-limit", message).finding(program.line)
