"""`vectorize` and `guvectorize` for the target "cuda". Numba writes a kernel round the function, and that is run."""

import itertools
import linecache
from typing import Any

from numba import cuda

from attn_numba.sim.runtime.host.unsupported import refuse

_numbers = itertools.count(1)


def define_kernel(source: str, names: dict[str, Any]) -> None:
    """`exec`, with the source kept where the simulator looks for it."""
    file = f"<Numba's kernel for ufunc {next(_numbers)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), names)


def compile_core(builder: Any, signature: Any) -> tuple[Any, Any]:
    """The function of one element, and the type of its result."""
    if signature.return_type is None:
        refuse("vectorize with no result type in its signature", "Write it out, as in 'float32(float32, float32)'.")
    return cuda.jit(signature, device=True)(builder.pyfunc), signature.return_type
