"""With the fixture `either`, `pytest -m gpu` holds Numba's own device arrays to the same."""

import copy

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import cuda
from numba.cuda.cudadrv import dummyarray
from numba.cuda.cudadrv.devicearray import DeviceNDArray

from attn_numba.sim.device import KernelFault, LaunchTooBig
from attn_numba.sim.intercept import intercepted

pytestmark = pytest.mark.filterwarnings("ignore:Grid size")

MATRIX = np.arange(12.0).reshape(3, 4)


def test_it_is_numbas_kind_of_array(either):
    x = cuda.to_device(MATRIX)
    assert isinstance(x, DeviceNDArray)
    assert cuda.is_cuda_array(x)
    assert cuda.devicearray.is_cuda_ndarray(x)
    assert not cuda.is_cuda_array(MATRIX)
    assert x.flags == {"C_CONTIGUOUS": True, "F_CONTIGUOUS": False}
    assert (x.alloc_size, x[:, :1].alloc_size, x[:, :1].nbytes) == (96, 72, 24)
    assert numba.typeof(x) == numba.float64[:, ::1]
    assert cuda.to_device(x) is x


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x[:, 1].copy_to_host()", [1, 5, 9]),
        ("x[1:, ::2].T.copy_to_host()", [[4, 8], [6, 10]]),
        ("x.getitem((-2, -1))", 7),
        ("x[:1].squeeze().copy_to_host()", [0, 1, 2, 3]),
        ("x.reshape(2, -1)[1].copy_to_host()", [6, 7, 8, 9, 10, 11]),
        ("x.reshape(4, 3, order='F')[1].copy_to_host()", [1, 5, 9]),
        ("f.reshape(12)[:4].copy_to_host()", [0, 4, 8, 1]),  # not what NumPy gives
        ("f.ravel('F')[:4].copy_to_host()", [0, 4, 8, 1]),
        ("[part.size for part in x.ravel().split(5)]", [5, 5, 2]),
        ("x.view(np.uint32).shape", [3, 8]),
        ("cuda.to_device(3.5)[()]", 3.5),
        ("cuda.to_device([1, 2]).copy_to_host()", [1, 2]),
        ("cuda.to_device(np.zeros((0, 3))).copy_to_host().shape", [0, 3]),
        ("cuda.to_device(np.broadcast_to(np.arange(2.0), (2, 2))).strides", [0, 8]),
        ("cuda.to_device(np.broadcast_to(np.arange(2.0), (2, 2))).copy_to_host()", [[0, 1], [0, 1]]),
        ("cuda.device_array(3, strides=16).alloc_size", 40),
        ("cuda.device_array_like(f[::2, ::2]).strides", [8, 16]),
        ("cuda.pinned_array_like(np.zeros((2, 3, 4)).transpose(1, 0, 2)).strides", [32, 96, 8]),
        ("cuda.to_device(np.asfortranarray(MATRIX + 1), to=x)[0].copy_to_host()", [1, 2, 3, 4]),
    ],
)
def test_what_it_gives(either, expression, expected):
    names = {"x": cuda.to_device(MATRIX), "f": cuda.to_device(np.asfortranarray(MATRIX))}
    assert np.asarray(eval(expression, globals() | names)).tolist() == expected


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("x.sum()", AttributeError),
        ("x + 1", TypeError),
        ("x[None]", TypeError),
        ("x[[0]]", TypeError),
        ("x[3]", IndexError),
        ("x[0] = np.zeros((1, 4))", ValueError),
        ("x[:, 1:3].reshape(3, 2, 1)", NotImplementedError),
        ("f.ravel()", NotImplementedError),
        ("f.view(np.float32)", ValueError),
        ("x.reshape(1, 3, 4).T", NotImplementedError),
        ("x.transpose((1, 1))", ValueError),
        ("list(x.split(2))", ValueError),
        ("np.asarray(x, copy=False)", ValueError),
        ("x.copy_to_host(np.zeros((3, 4), np.float32))", TypeError),
        ("x.copy_to_host(np.zeros((4, 3)))", ValueError),
        ("x.copy_to_host(np.zeros((3, 4), order='F'))", ValueError),
        ("x[:, 0].copy_to_host(np.zeros(3))", ValueError),
        ("x[:, 0].copy_to_device(np.zeros(3))", ValueError),
        ("x.copy_to_device(f)", ValueError),
        ("cuda.to_device(MATRIX[:, ::2])", ValueError),
        ("cuda.to_device(MATRIX[::-1])", ValueError),
        ("cuda.to_device(MATRIX, 1)", TypeError),
        ("cuda.device_array(3.0)", TypeError),
        ("cuda.device_array(np.int64(3))", TypeError),
        ("x[0, 0] = 1j", Exception),
        ("x[0, ::-1].copy_to_host()", NotImplementedError),
        ("cuda.device_array(3, order='K')", ValueError),
        ("cuda.as_cuda_array(MATRIX)", TypeError),
    ],
)
def test_what_it_refuses(either, statement, error):
    with pytest.raises(error):
        exec(statement, globals() | {"x": cuda.to_device(MATRIX), "f": cuda.to_device(np.asfortranarray(MATRIX))})


def test_views_share_memory_and_a_transpose_does_not(either):
    class Foreign:
        def __init__(self, array):
            self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__

    stream, x = cuda.stream(), cuda.to_device(np.zeros((2, 4)))
    bound = x.bind(stream)
    assert (bound.stream, x.stream) == (stream, 0)
    views = bound[0], copy.copy(x)[0, 1:], cuda.as_cuda_array(x)[0, 2:], cuda.as_cuda_array(Foreign(x[:, 3])), x.T[0]
    for number, view in enumerate(views, start=1):
        view[0] = number
    cuda.synchronize()
    assert x.copy_to_host()[0].tolist() == [1, 2, 3, 4]


def test_a_record_is_read_and_written_by_field(either):
    records = cuda.to_device(np.zeros(2, np.dtype([("a", "i4"), ("b", "f8")], align=True)))
    records[1]["b"] = 2.5
    assert records[1]["b"] == records.copy_to_host()["b"][1] == 2.5


@st.composite
def shape_and_index(draw):
    shape = tuple(draw(st.lists(st.integers(2, 5), min_size=1, max_size=4)))
    parts = [
        st.integers(-size, size - 1) | st.builds(slice, st.integers(0, size - 1), st.none(), st.integers(1, 3))
        for size in shape
    ]
    return shape, (*draw(st.tuples(*parts[:-1])), slice(None, None, draw(st.integers(1, 2))))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(shape_and_index(), st.sampled_from("CF"))
def test_a_slice_is_laid_out_as_numba_lays_it_out(case, order):
    shape, index = case
    with intercepted():
        x = cuda.device_array(shape, order=order)
    numbas = dummyarray.Array.from_desc(0, x.shape, x.strides, 8)[index]
    ours = x[index]
    assert (ours.shape, ours.flags) == (numbas.shape, numbas.flags)
    assert all(size == 1 or a == b for size, a, b in zip(ours.shape, ours.strides, numbas.strides, strict=True))


def test_an_array_too_big_to_simulate_is_refused_at_the_callers_line(simulator):
    for make in (cuda.device_array, cuda.managed_array, cuda.pinned_array):
        with pytest.raises(LaunchTooBig, match=r"test_device_array\.py:\d+: step-limit: An array of 8,192.0 GiB"):
            make((2**20, 2**20))


def test_what_numba_gets_silently_wrong_is_refused(simulator):
    x = cuda.to_device(MATRIX)
    for wrong in (lambda: x[0, ::-1][:2], lambda: x[:1].squeeze(-2)):
        with pytest.raises(KernelFault, match=r"unsupported: .*which Numba"):
            wrong()


def test_memory_that_is_not_the_simulators_is_refused(simulator):
    with pytest.raises(KernelFault, match=r"unsupported: .*memory on a real GPU"):
        cuda.from_cuda_array_interface({"shape": (4,), "typestr": "<f4", "data": (4096, False), "version": 3})
