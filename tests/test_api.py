import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numba import cuda

from attn_numba import attention, attention_backward, gpu
from attn_numba.device import UnavailableError
from attn_numba.fitting import KernelSet
from attn_numba.sim.intercept import intercepted
from tests.inputs import assert_right, assert_right_gradients, gradient_for, random


@pytest.mark.parametrize("index", [(), (0,), (0, 0)])
def test_numpy_in_gives_numpy_of_the_same_shape_out(index):
    q, k, v = (array[index] for array in random(3, 5, 32, heads=2))
    out = attention(q, k, v, version="v1", device="cpu")
    assert (type(out), out.shape, out.dtype) == (np.ndarray, q.shape, np.float16)
    assert_right(out, q, k, v)


@pytest.mark.parametrize(("index", "starts", "ends"), [((), [2, 0], [7, 4]), ((0,), None, [5]), ((0, 0), [3], None)])
def test_key_ranges_have_one_axis_however_many_q_has(index, starts, ends):
    q, k, v = (array[index] for array in random(3, 9, 32, batch=2, heads=2))
    ranges = {name: np.array(x, ">i4") for name, x in (("kv_starts", starts), ("kv_ends", ends)) if x}
    out, lse = attention(q, k, v, True, device="cpu", return_lse=True, **ranges)
    assert_right(out, q, k, v, causal=True, **ranges)
    gradients = attention_backward(grad := gradient_for(q), q, k, v, out, lse, True, device="cpu", **ranges)
    assert_right_gradients(gradients, grad, q, k, v, causal=True, **ranges)


@pytest.mark.parametrize("empty", [{"batch": 0}, {"heads": 0}, {"n_q": 0}, {"n_k": 0}], ids=str)
@pytest.mark.parametrize("library", ["NumPy", "Numba"])
def test_an_empty_axis_gives_what_rows_without_keys_do_and_launches_nothing(empty, library, monkeypatch):
    monkeypatch.setattr(KernelSet, "launch_fitted", lambda *args, **named: pytest.fail("launched"))
    q, k, v = arrays = random(**{"n_q": 3, "n_k": 5, "dim": 8} | empty)
    with intercepted():
        arrays = [cuda.to_device(x) if library == "Numba" else x for x in (*arrays, np.zeros(len(q), np.int32))]
        results = attention(*arrays[:3], device="cpu", kv_ends=arrays[3], return_lse=True)
        results += attention_backward(arrays[0], *arrays[:3], *results, device="cpu")
        results = [x.copy_to_host() if library == "Numba" else x for x in results]
    expected = np.zeros_like(q), np.full(q.shape[:3], -np.inf, np.float32), *map(np.zeros_like, (q, k, v))
    for result, right in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, right, strict=True)


def test_odd_layouts_work_and_the_inputs_stay_as_they_were():
    q, k, v = random(6, 10, 32, heads=2)
    views = q[:, :, ::-2], np.asfortranarray(k).astype(">f2"), np.broadcast_to(v[:, :1], v.shape)
    copies = [view.copy() for view in views]
    assert_right(attention(*views, scale=-0.3, device="cpu"), *copies, scale=-0.3)
    assert all(map(np.array_equal, views, copies))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"q": [[1.0]]}, TypeError, "q is a list"),
        ({"k": None}, TypeError, "k is a NoneType"),
        ({"v": np.ma.zeros((4, 8), np.float16)}, TypeError, "v is a masked array"),
        (dict.fromkeys("qkv", np.zeros((4, 8), np.uint16)), TypeError, "q, k and v are uint16"),
        (dict.fromkeys("qkv", np.zeros((4, 8))), TypeError, "q, k and v are float64"),
        ({"kv_ends": np.array([3])}, TypeError, "kv_ends is int64, and the kernels read it as int32"),
        ({"kv_starts": [3]}, TypeError, "kv_starts is a list: pass an int32 array of q's library"),
        ({"kv_ends": np.int32([3, 3])}, ValueError, r"kv_ends has shape \(2,\), but it needs \(1,\)"),
        ({"kv_ends": np.int32([3]), "version": "v2"}, ValueError, "'key ranges', which v2 .* version='decode'"),
        ({"device": "cuda"}, ValueError, "device is 'cuda'"),
    ],
)
def test_wrong_arguments_are_named(changes, error, message):
    with pytest.raises(error, match=message):
        attention(**dict.fromkeys("qkv", np.zeros((4, 8), np.float16)) | changes)


def test_a_problem_too_big_to_simulate_is_refused_with_a_size_that_works():
    big = np.broadcast_to(np.float16(0), (4, 16, 4096, 64))
    with pytest.raises(ValueError, match=r"1,073,741,824 scores, which is too big to simulate.*\(1, 2, 128, 64\)"):
        attention(big, big, big, device="cpu")


def test_device_arrays_of_the_simulator(monkeypatch):
    monkeypatch.setattr(gpu, "is_available", lambda: True)  # as after sim.install(force=True) on a GPU
    q, k, v = random(3, 5, 32, dtype=np.float32)
    with intercepted():
        out = attention(*map(cuda.to_device, (q, k, v)))
        np.testing.assert_array_equal(out.copy_to_host(), attention(q, k, v))
        with pytest.raises(TypeError, match="one library"):
            attention(cuda.to_device(q), k, v)
    assert_right(out.copy_to_host(), q, k, v)


def test_asking_for_a_gpu_that_is_not_there(monkeypatch):
    monkeypatch.setattr(gpu.driver, "why_unavailable", lambda: "no NVIDIA driver was found")
    with pytest.raises(UnavailableError, match=r"no NVIDIA driver was found.*'cpu'"):
        attention(*random(1, 1, 32), device="gpu")


def test_importing_the_package_loads_neither_numba_nor_cuda():
    script = "import sys, attn_numba; assert not {'numba', 'cuda', 'matplotlib'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[1])


@pytest.mark.slow
def test_the_simulator_works_when_numbas_own_is_switched_on():
    script = (
        "from attn_numba import attention; from tests.inputs import assert_right, random;"
        "arrays = random(2, 3, 32); assert_right(attention(*arrays), *arrays)"
    )
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[1], env=environment)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["v2", "v8", pytest.param("v6", marks=pytest.mark.nvcc)])
def test_threads_can_share_the_simulator(version):
    problems = [random(40, 70, 32, seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda arrays: attention(*arrays, version=version, device="cpu"), problems))
    for out, arrays in zip(results, problems, strict=True):
        assert_right(out, *arrays)
