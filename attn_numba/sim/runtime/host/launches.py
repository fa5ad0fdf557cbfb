"""`@cuda.jit`, and launching what it returns: `kernel[grid, block](...)` and `kernel.forall(n)(...)`."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numba
from numba.core import sigutils, typing
from numba.cuda.errors import normalize_kernel_dimensions

from attn_numba.device import Dims
from attn_numba.kernels.ptx.shared_memory import allow_shared_memory, allowed_bytes
from attn_numba.sim.python import compile_signatures, decorators
from attn_numba.sim.report import Fault, Report
from attn_numba.sim.runtime.arguments import Arguments
from attn_numba.sim.runtime.host import opt_in, overloads
from attn_numba.sim.runtime.host.redirection import current
from attn_numba.sim.runtime.host.streams import check_stream
from attn_numba.sim.runtime.host.transfers import Transfers
from attn_numba.sim.runtime.host.unsupported import refuse, refusing
from attn_numba.sim.runtime.simulator import KernelFault


@dataclass(frozen=True)
class Configured:
    """`kernel[grid, block, stream, shared_bytes]`. The fields have Numba's names."""

    dispatcher: Any
    griddim: tuple[int, int, int]
    blockdim: tuple[int, int, int]
    stream: Any
    sharedmem: int

    def __call__(self, *args: Any) -> None:
        try:
            self._launch(args)
        except KernelFault as fault:
            fault.__traceback__ = None  # the caller's line and the finding say it all
            raise

    def _launch(self, args: tuple[Any, ...]) -> None:
        kernel, simulator = self.dispatcher, current()
        if decorators.option(kernel, "link"):
            refuse("code from link=", "Write it in Python under @cuda.jit(device=True), or the whole kernel in C++.")
        transfers = Transfers(kernel, args, self.stream)
        values = Arguments(transfers.args).values
        if finding := opt_in.refusal(kernel, values, self.sharedmem, simulator.capability):
            simulator.conclude(Report([finding]))
        simulator.launch(kernel, self.griddim, self.blockdim, *transfers.args, shared_bytes=self.sharedmem)
        transfers.copy_back()
        overloads.note_launch(kernel, values)


def _configure(kernel: Any, griddim: Dims, blockdim: Dims, stream: Any = 0, sharedmem: int = 0) -> Configured:
    check_stream(stream)
    if isinstance(griddim, list) or isinstance(blockdim, list):
        raise TypeError("A launch's grid and block are integers or tuples, and Numba refuses a list")
    if not isinstance(sharedmem, Real):
        raise TypeError(f"A launch's shared memory is a number of bytes, not {sharedmem!r}")
    grid, block = normalize_kernel_dimensions(griddim, blockdim)
    return Configured(kernel, grid, block, stream, int(sharedmem))


def _subscript(kernel: Any, configuration: Any) -> Configured:
    if not isinstance(configuration, tuple | list) or not 2 <= len(configuration) <= 4:
        raise ValueError(f"A launch needs a grid and a block: {kernel.py_func.__name__}[blocks, threads](...)")
    return _configure(kernel, *configuration)


def _forall(kernel: Any, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0) -> Callable[..., None]:
    if operator.index(ntasks) < 0:
        raise ValueError(f"Can't create ForAll with negative task count: {ntasks}")
    threads = tpb or overloads.most_threads(kernel)
    return _configure(kernel, -(-ntasks // threads), threads, stream, sharedmem) if ntasks else lambda *args: None


def _specialize(kernel: Any, *args: Any) -> Any:
    specialized = type(kernel)(kernel.py_func, targetoptions=kernel.targetoptions)
    allow_shared_memory(specialized, allowed_bytes(kernel))
    types = map(numba.typeof, Arguments(Transfers(kernel, args, 0).args).values)
    return _declare(specialized, [typing.signature(numba.void, *types)], alone=True)


def jit(numbas: Callable[..., Any], func_or_sig: Any = None, *args: Any, **options: Any) -> Any:
    """Given a signature, Numba compiles at once, for which it needs a GPU. The simulator compiles instead."""
    if func_or_sig is None or callable(func_or_sig):
        return numbas(func_or_sig, *args, **options)
    given = func_or_sig if isinstance(func_or_sig, list) else [func_or_sig]
    parsed = [typing.signature(result, *arguments) for arguments, result in map(sigutils.normalize_signature, given)]
    is_device = args[0] if args else options.get("device")

    def decorate(function: Callable[..., Any]) -> Any:
        if not is_device and any(signature.return_type not in (None, numba.void) for signature in parsed):
            raise TypeError("A CUDA kernel must have void return type: it writes its results into an array")
        return _declare(numbas(function, *args, **options), parsed, alone=given is not func_or_sig)

    return decorate


def _declare(kernel: Any, signatures: list[Any], alone: bool) -> Any:
    kernel.simulated_signatures, kernel.simulated_specialized = signatures, alone
    try:
        compile_signatures(kernel)
    except Fault as fault:
        assert fault.line
        raise KernelFault(Report([fault.finding(fault.line)])) from None
    return kernel


_no_code = partial(refusing, instead=overloads.COMPILE_IT)
METHODS: dict[str, Any] = {
    "configure": _configure,
    "__getitem__": _subscript,
    "forall": _forall,
    "specialize": _specialize,
    "specialized": property(lambda kernel: vars(kernel).get("simulated_specialized", False)),
    "overloads": overloads.OVERLOADS,
    **{name: refusing(f"kernel.{name}()", "Leave it out: a launch compiles.") for name in ("compile", "recompile")},
    **{
        f"inspect_{name}": _no_code(f"a GPU's code, which inspect_{name}() shows")
        for name in ("asm", "llvm", "lto_ptx", "sass", "sass_cfg", "types")
    },
}
