"""If one of these fails after an upgrade, numba-cuda has moved something that kernels/numba_internals.py relies on."""

import re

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
    assert [len(value.data) for value in parameters._flattened(ARGS)] == [dtype.itemsize for dtype in declared]
    assert re.search(
        r"ld\.param\.[ub]64\s+(%\w+), \[\w+_param_4\];.*cvta\.to\.global\.u64\s+%\w+, \1;", text, re.DOTALL
    )
