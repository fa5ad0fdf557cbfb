"""Programmatic dependent launch: a kernel starts before the one before it on the stream has quite finished.

It may start once that one's blocks have ended, though their writes are still on their way, which saves microseconds.
This is not among the `ptx` wrappers, because `kernel[grid, block](...)` has no way to ask for such a launch.
"""

from typing import Any

from attn_numba.kernels.ptx.instruction import instruction

LEAST_CAPABILITY = (9, 0)


@instruction("griddepcontrol.wait;")
def wait_for_kernel_before() -> None:
    """Until it has finished, and all its writes can be seen."""


def declare_dependent(kernel: Any) -> Any:
    """Let a kernel start early. Each of its threads must call `wait_for_kernel_before` before it touches memory."""
    vars(kernel.py_func)["dependent"] = True
    return kernel


def is_dependent(kernel: Any) -> bool:
    return hasattr(kernel.py_func, "dependent")
