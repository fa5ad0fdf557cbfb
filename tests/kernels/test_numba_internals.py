"""If one of these fails after an upgrade, numba-cuda has moved something that kernels/numba_internals.py relies on."""

import inspect
import re
from types import SimpleNamespace

import numpy as np
import pytest
from numba import cuda

from attn_numba.gpu import parameters
from attn_numba.kernels import numba_internals, ptx

pytestmark = pytest.mark.numba_cuda


@cuda.jit(device=True)
def twice(x):
    return ptx.fma(x, 2, 0)


@cuda.jit
def probe(array, pair, flag):
    if flag:
        array[pair[0], pair[1]] = twice(array[0, 0])


ARGS = np.zeros((2, 3), np.float32), (np.int32(1), np.int32(2)), True


def test_instructions_and_device_functions_compile_with_no_gpu():
    assert "fma.rn.f32" in numba_internals.compile_ptx(probe, ARGS, (8, 0))


def test_the_cubin_holds_the_kernel_under_the_name_given():
    cubin, name = numba_internals.compile_cubin(probe, numba_internals.argument_types(probe, ARGS), (9, 0))
    assert cubin.startswith(b"\x7fELF")
    assert name.encode() in cubin


def test_arguments_flatten_as_numba_declares_them():
    text = numba_internals.compile_ptx(probe, ARGS, (8, 0))
    declared = parameters.declared_types(text, re.search(r"\.entry\s+(\w+)", text)[1])
    packed = parameters._flattened(ARGS, any_layout=False)
    assert [len(value.data) for value in packed] == [dtype.itemsize for dtype in declared]
    assert re.search(
        r"ld\.param\.[ub]64\s+(%\w+), \[\w+_param_4\];.*cvta\.to\.global\.u64\s+%\w+, \1;", text, re.DOTALL
    )


def test_opting_in_reaches_what_numba_compiles_before_and_after(monkeypatch):
    """With no GPU, stand-ins take the place of the driver and of a compiled kernel. Numba's dispatcher is its own."""
    from numba.cuda import dispatcher
    from numba.cuda.cudadrv import driver

    assert {"attrs", "handle", "device"} <= set(dir(driver.Function))
    assert "self._codelibrary.get_cufunc()" in inspect.getsource(dispatcher._Kernel.launch)
    limits = []

    def compiled(function, types, **options):
        device = SimpleNamespace(id=0, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN=65_536)
        loaded = SimpleNamespace(attrs=SimpleNamespace(shared=1024), handle=types[0].dtype.name, device=device)
        library = SimpleNamespace(get_cufunc=lambda: loaded)
        return SimpleNamespace(_codelibrary=library, bind=lambda: None, launch=None, entry_point=None)

    monkeypatch.setattr(dispatcher, "_Kernel", compiled)
    monkeypatch.setattr(dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=(7, 5)))
    monkeypatch.setitem(vars(driver.driver), "cuKernelSetAttribute", lambda _, n, name, gpu: limits.append((name, n)))
    kernel = cuda.jit(lambda x: None)
    kernel.compile("void(int8[:])")
    kernel.specialize(np.zeros(1, np.int16))
    ptx.allow_shared_memory(kernel, 60_000)
    kernel.compile("void(int32[:])")
    kernel.specialize(np.zeros(1, np.int64))
    assert limits == [(f"int{bits}", 60_000) for bits in (8, 16, 32, 64)]
    with pytest.raises(ValueError, match="Ask for 64,512 at most"):
        ptx.allow_shared_memory(kernel, 65_000)


def test_the_names_that_the_simulator_replaces_are_there():
    found = numba_internals.host_internals(*[None] * 6)
    assert [name for owner, names in found for name in names if not hasattr(owner, name)] == ["exec"]
