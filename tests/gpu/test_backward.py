"""Every backward pass's results on a real GPU."""

import itertools

import numpy as np
import pytest

from attn_numba import attention, attention_backward, gpu
from attn_numba.backward import PASSES
from attn_numba.kernels.backward import sums, v7_registers, v7_tiling
from attn_numba.ladder import VERSIONS
from tests.inputs import HARD, assert_right_gradients, assert_right_lse, gradient_for, hard, random

pytestmark = pytest.mark.gpu


def usable(name, table):
    if not table[name].runs_on(gpu.Gpu().capability):
        pytest.skip("this GPU cannot run it")
    return name


@pytest.fixture(params=PASSES)
def version(request):
    return usable(request.param, PASSES)


@pytest.fixture(params=["v7", "v8"])
def fast(request):
    return usable(request.param, PASSES)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def check(version, q, k, v, scale=None, causal=False, deterministic=False):
    grad, forward = gradient_for(q), version if q.shape[3] <= VERSIONS[version].dims[-1] else "v1"
    out, lse = attention(q, k, v, causal, scale, forward, return_lse=True)
    assert_right_lse(lse, q, k, scale, causal)
    gradients = attention_backward(grad, q, k, v, out, lse, causal, scale, version, deterministic=deterministic)
    assert_right_gradients(gradients, grad, q, k, v, scale, causal)
    return gradients


@pytest.mark.parametrize("dim", [32, 64, 128])
def test_lengths_around_a_tile(version, dim):
    lengths = (1, 63, 64, 65, 127, 128, 129, 257)
    for n_q, n_k, causal in itertools.product(lengths, lengths, (False, True)):
        dq, _, _ = check(version, *random(n_q, n_k, dim), causal=causal, deterministic=n_q % 2 == 0)
        assert not (causal and dq[:, :, : max(0, n_q - n_k)].any())


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("deterministic", [False, True])
def test_many_work_tiles_with_shared_kv_heads(version, causal, deterministic):
    check(version, *random(150, 400, 64, batch=7, heads=24, kv_heads=12), None, causal, deterministic)


@pytest.mark.parametrize("dim", [64, 128])
def test_hard_cases(version, dim):
    for name, causal in itertools.product(HARD, (False, True)):
        print(name)
        check(version, *hard(name, 300, 900, dim), causal)


def test_other_dims(version):
    for dim in (1, 40, 96, 200, 256, 512):
        if dim <= PASSES[version].dims[-1]:
            check(version, *random(270, 333, dim, heads=2), causal=True, deterministic=dim == 200)


def test_float32():
    for dim in (20, 64, 512):
        check("v1", *random(70, 130, dim, heads=3, dtype=np.float32), causal=True)


@pytest.mark.parametrize("rung", [name for name in VERSIONS if name not in (*PASSES, "decode")])
def test_every_other_rung_has_an_lse_and_a_backward_pass(rung):
    check(usable(rung, VERSIONS), *random(70, 50, 64, heads=2), causal=True)


def test_more_heads_than_a_grids_y_axis_holds(version):
    check(version, *random(2, 3, 32, batch=257, heads=256))


@pytest.mark.parametrize("tiling", [one for choices in v7_tiling.TILINGS.values() for one in choices[1:]], ids=str)
def test_what_v7_runs_on_other_cards(tiling, monkeypatch):
    monkeypatch.setattr(v7_registers, "tiling_for", lambda *_: tiling)
    monkeypatch.setattr(sums, "are_wide", lambda _: False)
    check(usable("v7", PASSES), *random(270, 333, tiling.dim, heads=4, kv_heads=2), causal=True, deterministic=True)


@pytest.mark.parametrize("dim", [32, 64, 128, 256])
def test_bfloat16_in_transposed_views(fast, dim, torch):
    torch.manual_seed(0)
    shapes = [(2, 300, 4, dim)] * 2 + [(2, 450, 2, dim)] * 2
    grad, q, k, v = inputs = [torch.randn(shape, device="cuda").bfloat16().transpose(1, 2) for shape in shapes]
    out, lse = attention(q, k, v, True, version=fast if dim <= 128 else usable("v8", VERSIONS), return_lse=True)
    gradients = attention_backward(grad, q, k, v, out, lse, True, version=fast)
    on_host = [x.float().cpu().numpy() for x in (*gradients, *inputs)]
    assert_right_gradients(on_host[:3], *on_host[3:], causal=True, precision="bfloat16")


@pytest.mark.parametrize(("dim", "causal"), [(64, True), (128, False)])
def test_a_deterministic_pass_gives_the_same_bits_1000_times(fast, dim, causal, torch):
    grad, q, k, v = (torch.randn(2, heads, 2000, dim, device="cuda").half() for heads in (16, 16, 8, 8))
    inputs = grad, q, k, v, *attention(q, k, v, causal, return_lse=True), causal
    first = attention_backward(*inputs, version=fast, deterministic=True)
    for _ in range(999):
        assert all(map(torch.equal, first, attention_backward(*inputs, version=fast, deterministic=True)))
    unordered = (attention_backward(*inputs, version=fast)[0] for _ in range(20))
    assert not all(torch.equal(first[0], dq) for dq in unordered)  # so this problem can tell


def test_memory_grows_with_the_length_and_not_its_square(version, torch):
    def peak(length):
        x = torch.randn(1, 2, length, 64, device="cuda").half()
        out, lse = attention(x, x, x, return_lse=True)
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        attention_backward(x, x, x, x, out, lse, version=version)
        return (torch.cuda.max_memory_allocated() - before) / x.nbytes

    assert max(peak(1024), peak(8192)) < 6  # three gradients, and dQ again in float32


def test_offsets_past_32_bits(fast, torch):
    if torch.cuda.mem_get_info()[0] < 40 << 30:
        pytest.skip("this needs 40 GiB")
    x = torch.randn(1, 1, 256, 128, device="cuda").half().expand(1030, 64, 256, 128).contiguous()
    for gradient in attention_backward(x, x, x, x, *attention(x, x, x, return_lse=True), version=fast):
        assert gradient[0, 0].any() and torch.equal(gradient[0, 0], gradient[-1, -1])
