"""Padded batches on a real GPU. All padding is NaN and infinities."""

import itertools

import numpy as np
import pytest

from tests.gpu.devices import gpu_for
from tests.inputs import random
from tests.kernels.checks import Checker, awkward_ranges, in_a_cache
from tests.kernels.test_key_ranges import EVERY, FAST

pytestmark = pytest.mark.gpu


def run(version, direction, *inputs, multiprocessors=None, dtype="float16", **arguments):
    checker = Checker(gpu_for(version, multiprocessors), version, dtype, in_a_cache)
    return getattr(checker, direction)(*inputs, **arguments)


def random_ranges(batch, n_k, seed):
    starts, ends = np.sort(np.random.default_rng(seed).integers(-20, n_k + 20, (2, batch)), axis=0)
    return {"kv_starts": starts, "kv_ends": ends}


@pytest.mark.parametrize(("version", "direction"), EVERY)
@pytest.mark.parametrize("names", [("kv_starts", "kv_ends"), ("kv_starts",), ("kv_ends",)], ids=" ".join)
def test_awkward_ranges(version, direction, names):
    lengths = [(1, 21), (7, 400)] + [(200, 300)] * (version != "decode")
    for (n_q, n_k), causal, multiprocessors in itertools.product(lengths, (False, True), (3, None)):
        inputs, ranges = random(n_q, n_k, 64, 8, 2, 1), {name: awkward_ranges(n_k)[name] for name in names}
        run(version, direction, *inputs, multiprocessors=multiprocessors, causal=causal, **ranges)


@pytest.mark.parametrize(("version", "direction"), FAST)
@pytest.mark.parametrize(("dim", "dtype"), [(64, "float16"), (128, "bfloat16")])
def test_random_ranges(version, direction, dim, dtype):
    for seed, n_q in enumerate((1, 3, 5, 8) if version == "decode" else (1, 128, 190, 380)):
        inputs, how = random(n_q, 520, dim, 6, 2, 1), {"multiprocessors": (None, 2)[seed % 2], "dtype": dtype}
        for causal in (False, True):
            run(version, direction, *inputs, **how, causal=causal, **random_ranges(6, 520, seed))


@pytest.mark.parametrize(("version", "direction"), [("v8", "forward"), ("decode", "forward"), ("v7", "backward")])
def test_the_widest_tiles(version, direction):
    run(version, direction, *random(9, 300, 256, batch=8), causal=True, **awkward_ranges(300))


@pytest.mark.parametrize("version", ["v7", "v8"])
@pytest.mark.parametrize("causal", [False, True])
def test_a_deterministic_pass_gives_the_same_bits_on_every_run(version, causal):
    inputs, ranges = random(130, 700, 64, 12, 2, 2), random_ranges(12, 700, 0)
    first, second = (run(version, "backward", *inputs, causal=causal, deterministic=True, **ranges) for _ in range(2))
    assert all(map(np.array_equal, first, second))


@pytest.mark.parametrize(("version", "direction"), [("fused4x4", "forward"), ("v1", "backward")])
def test_float32(version, direction):
    inputs = random(20, 300, 200, batch=8, dtype=np.float32)
    run(version, direction, *inputs, dtype="float32", causal=True, **awkward_ranges(300))


@pytest.mark.parametrize("version", ["v7", "v8", "decode"])
@pytest.mark.parametrize("far_axis", [0, 1, 2], ids=["batches", "heads", "keys"])
def test_offsets_past_32_bits(version, far_axis):
    torch = pytest.importorskip("torch")
    from attn_numba import attention

    gpu_for(version)
    if torch.cuda.mem_get_info()[0] < 40 << 30:
        pytest.skip("this needs 40 GiB")
    q, k, v = (torch.from_numpy(x).cuda() for x in random(4, 300, 64, batch=2, heads=2))
    strides = list(k.stride())
    strides[far_axis] = (2**31 // (k.shape[far_axis] - 1) // 64 + 2048) * 64  # the last lies past 2^31 elements
    far = torch.empty_strided(k.shape, strides, dtype=k.dtype, device="cuda").copy_(k)
    ranges = {name: torch.tensor(x, dtype=torch.int32, device="cuda") for name, x in random_ranges(2, 200, 0).items()}
    ranges["kv_ends"].fill_(300)

    def results(k, v):
        return attention(q, k, v, True, version=version, return_lse=True, **ranges)

    assert all(map(torch.equal, results(far, v), results(k, v)))
    assert all(map(torch.equal, results(v, far), results(v, k)))
