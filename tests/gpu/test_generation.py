"""What generating asks of `attention()` on the GPU: a cache that grows, key ranges, and one graph for every token."""

from unittest import mock

import numpy as np
import pytest
from numba import cuda

from attn_numba import attention, attention_backward, calls, gpu
from attn_numba.gpu import cubins, driver
from attn_numba.ladder import VERSIONS
from tests.inputs import assert_right, assert_right_gradients, gradient_for, random

pytestmark = pytest.mark.gpu
torch = pytest.importorskip("torch")

LIBRARIES = ("PyTorch", "CuPy", "Numba")


@pytest.fixture
def cache():
    """q for one token, and room for 700 keys."""
    if not VERSIONS["decode"].runs_on(gpu.Gpu().capability):
        pytest.skip("this GPU cannot run decode")
    return [torch.from_numpy(x).cuda() for x in random(1, 700, 64, batch=2, heads=8, kv_heads=2)]


def int32(*values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def on_host(*tensors):
    return [x.detach().cpu().numpy() for x in tensors]


def moving(library):
    """Functions that move a NumPy array to the GPU, and one of the library's back."""
    if library == "PyTorch":
        return lambda x: torch.from_numpy(x).cuda(), lambda x: x.cpu().numpy()
    if library == "CuPy":
        cupy = pytest.importorskip("cupy")
        return cupy.asarray, cupy.asnumpy
    return cuda.to_device, lambda x: x.copy_to_host()


@pytest.mark.parametrize("ranged", [False, True])
def test_a_growing_cache_only_launches_and_gives_the_bits_of_a_first_call(cache, ranged):
    q, k, v = cache
    ranges = {"kv_starts": int32(0, 3), "kv_ends": int32(650, 700)} if ranged else {}
    slices = [(k[:, :, :n], v[:, :, :n]) for n in (*range(1, 40), *range(640, 701, 3))]
    steps = [*slices, *((x.contiguous(), y.contiguous()) for x, y in slices), *((x, y.contiguous()) for x, y in slices)]
    attention(q, *steps[0], causal=True, **ranges)
    compiles = cubins.get.cache_info().misses

    torch.cuda.set_sync_debug_mode("error")
    try:
        with mock.patch.object(driver, "function", side_effect=AssertionError("a repeat asks for no other function")):
            outs = [attention(q, *step, causal=True, **ranges) for step in steps]
    finally:
        torch.cuda.set_sync_debug_mode("default")

    for out, step in zip(outs, steps, strict=True):
        with mock.patch.object(calls, "_replays", {}):
            assert torch.equal(out, attention(q, *step, causal=True, **ranges))
    assert cubins.get.cache_info().misses == compiles
    assert_right(*on_host(outs[-1], q, k, v), causal=True, **dict(zip(ranges, on_host(*ranges.values()), strict=True)))


def test_one_captured_graph_serves_a_whole_generation(cache):
    q, keys, values = cache
    k, v = torch.full_like(keys, torch.nan), torch.full_like(values, torch.nan)
    starts, ends = int32(0, 2), int32(0, 0)
    attention(q, k, v, causal=True, kv_starts=starts, kv_ends=ends)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = attention(q, k, v, causal=True, kv_starts=starts, kv_ends=ends)
        ends += 1
    ends += 1
    for n in range(1, 301):
        k[:, :, n - 1], v[:, :, n - 1] = keys[:, :, n - 1], values[:, :, n - 1]
        q.normal_()
        graph.replay()
        if n < 5 or n % 20 == 0:
            assert_right(*on_host(out, q, keys[:, :, :n], values[:, :, :n]), causal=True, kv_starts=on_host(starts)[0])


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("n_q", [1, 40])
def test_each_library_has_key_ranges_and_a_second_call_follows_new_ones(library, n_q):
    (move, fetch), (q, k, v) = moving(library), random(n_q, 300, 64, batch=2, heads=8, kv_heads=2)
    grad, kept = gradient_for(q), []
    for starts, ends in (([0, 130], [300, 200]), ([77, 0], [290, 5])):
        ranges = {"kv_starts": np.int32(starts), "kv_ends": np.int32(ends)}
        kept.append(moved := {name: move(x) for name, x in ranges.items()})  # so that the next lie elsewhere
        arrays = [move(x) for x in (grad, q, k, v)]
        out, lse = attention(*arrays[1:], True, return_lse=True, **moved)
        assert_right(fetch(out), q, k, v, causal=True, **ranges)
        gradients = attention_backward(*arrays, out, lse, True, **moved)
        assert_right_gradients([fetch(x) for x in gradients], grad, q, k, v, causal=True, **ranges)


def test_key_ranges_on_the_host_are_refused(cache):
    attention(*cache, kv_starts=int32(0, 0), kv_ends=int32(5, 6))
    with pytest.raises(TypeError, match=r"one device, but .* kv_ends is on cpu"):
        attention(*cache, kv_starts=int32(0, 0), kv_ends=int32(5, 6).cpu())


@pytest.mark.parametrize("library", LIBRARIES)
def test_an_empty_axis_launches_none_of_our_kernels(library, monkeypatch):
    monkeypatch.setattr(gpu.Gpu, "submit", lambda *args: pytest.fail("launched"))
    move, fetch = moving(library)
    for empty in ({"batch": 0}, {"heads": 0}, {"n_q": 0}, {"n_k": 0}):
        q, k, v = random(**{"n_q": 3, "n_k": 5, "dim": 8} | empty)
        arrays = [move(x) for x in (q, k, v)]
        results = attention(*arrays, return_lse=True)
        results += attention_backward(arrays[0], *arrays, *results)
        expected = np.zeros_like(q), np.full(q.shape[:3], -np.inf, np.float32), *map(np.zeros_like, (q, k, v))
        for result, right in zip(results, expected, strict=True):
            np.testing.assert_array_equal(fetch(result), right, strict=True)
