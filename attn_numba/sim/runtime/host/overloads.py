"""What a kernel says of itself: `kernel.signatures`, `kernel.overloads`, `kernel.get_regs_per_thread()` and so on."""

import math
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numba
from numba.core import typing
from numba.core.errors import NumbaError

from attn_numba import cards, toolchain
from attn_numba.device import UnavailableError
from attn_numba.kernels import numba_internals
from attn_numba.sim.python import decorators
from attn_numba.sim.runtime.host.redirection import current_card
from attn_numba.sim.runtime.host.unsupported import refuse

COMPILE_IT = "For PTX with no GPU, call cuda.compile_ptx(kernel.py_func, signature, cc=(9, 0))."


@dataclass
class Overload:
    """A kernel for one combination of argument types. Its figures are NVIDIA's compiler's, which needs no GPU."""

    kernel: Any
    argument_types: tuple[Any, ...]
    card: cards.Card

    objectmode = True  # so that Numba does not offer it to a caller that it is really compiling

    @cached_property
    def _used(self) -> Any:
        instead = "`attn doctor` says how to get NVIDIA's compilers, which work them out with no GPU."
        if numba_internals.HAS_NUMBA_CUDA:
            try:
                ptx = numba_internals.compile_typed(self.kernel, self.argument_types, self.card.capability)
                (used,) = toolchain.resources(ptx, self.card.capability).values()
                return used
            except toolchain.CompileError:
                instead = "This kernel links other code, or uses cooperative groups, and cannot be assembled alone."
            except UnavailableError:
                pass
        refuse("a compiled kernel's registers and memory", instead)

    @property
    def regs_per_thread(self) -> int:
        return min(self._used.registers, decorators.option(self.kernel, "max_registers") or self._used.registers)

    shared_mem_per_block = property(lambda self: self._used.shared_bytes)
    local_mem_per_thread = property(lambda self: self._used.stack_bytes)
    signature = property(lambda self: typing.signature(numba.void, *self.argument_types))
    library = _codelibrary = property(lambda self: SimpleNamespace(get_cufunc=lambda: self))

    @property
    def max_threads_per_block(self) -> int:
        return next(threads for threads in range(most_threads(self.kernel), 0, -32) if self.resident_blocks(threads, 0))

    def resident_blocks(self, threads: int, dynamic_bytes: int) -> int:
        shared_bytes = self.shared_mem_per_block + dynamic_bytes
        return min(cards.block_limits(self.card.capability, threads, self.regs_per_thread, shared_bytes).values())

    def max_cooperative_grid_blocks(self, blockdim: Any, dynsmemsize: int = 0) -> int:
        threads = math.prod(blockdim) if isinstance(blockdim, tuple) else blockdim
        return self.resident_blocks(threads, dynsmemsize) * self.card.multiprocessors

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        refuse(f"a compiled kernel's {name}", COMPILE_IT)


def most_threads(kernel: Any) -> int:
    bounds = decorators.option(kernel, "launch_bounds") or cards.MAX_THREADS
    return bounds[0] if isinstance(bounds, tuple) else bounds


def note_launch(kernel: Any, values: tuple[Any, ...]) -> None:
    with suppress(ValueError, NumbaError):  # plain Numba has no type for some arguments, such as float16 arrays
        vars(kernel).setdefault("simulated_launches", {})[tuple(map(numba.typeof, values))] = None


def _overloads(kernel: Any) -> Mapping[tuple[Any, ...], Any]:
    """Numba's own are still there, and still take what it compiles, as `cuda.compile_ptx` has it do."""
    own = vars(kernel)
    declared = [signature.args for signature in own.get("simulated_signatures", ())]
    launched = () if decorators.option(kernel, "device") else declared or own.get("simulated_launches", ())
    real = own.setdefault("overloads", {})
    return ChainMap(real, {types: Overload(kernel, types, current_card()) for types in launched}) if launched else real


OVERLOADS = property(_overloads, lambda kernel, real: vars(kernel).update(overloads=real))
