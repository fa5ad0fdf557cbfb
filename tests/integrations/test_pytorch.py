"""`attention()` as a part of PyTorch, on the simulator. tests/gpu/test_autograd.py has what needs a GPU."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from attn_numba import attention, attention_backward, backward

torch = pytest.importorskip("torch")

from torch.utils import checkpoint  # noqa: E402

from attn_numba.integrations import pytorch  # noqa: E402
from tests.tensors import OWN_FILE, assert_gradients_right, leaves, plain_attention  # noqa: E402


@pytest.fixture(autouse=True)
def fresh_pytorch():
    torch.manual_seed(0)
    yield
    if "torch._dynamo" in sys.modules:
        torch.compiler.reset()


def gradients(function, tensors):
    return torch.autograd.grad(function(*tensors).float().square().sum(), tensors)


def assert_same(found, expected):
    assert all(torch.equal(one, other) for one, other in zip(found, expected, strict=True))


@pytest.mark.parametrize(
    ("dtype", "version"),
    [(torch.float32, "auto"), (torch.float16, "v2"), pytest.param(torch.bfloat16, "auto", marks=pytest.mark.slow)],
)
def test_gradients_of_transposed_views_need_no_copy(dtype, version):
    q, k, v = leaves(6, 4, dtype=dtype, heads=4, kv_heads=2)
    out = attention(q, k, v, True, 0.3, version)
    grad = torch.randn_like(out)
    found = torch.autograd.grad(out, (q, k, v), grad)
    assert_gradients_right(found, grad, q, k, v, 0.3, True)
    assert [x.stride() for x in found] == [x.stride() for x in (q, k, v)]
    assert (out.dtype, out.is_contiguous()) == (dtype, True)


def test_a_sum_gives_a_gradient_with_no_strides_and_only_k_needs_one():
    q, k, v = (x[0, 0].detach() for x in leaves(3, 5, dtype=torch.float16))
    k = torch.nn.Parameter(k)
    attention(q, k, v, version="v1").sum().backward()
    out, lse = attention(q, k.detach(), v, version="v1", return_lse=True)
    assert torch.equal(k.grad, attention_backward(torch.ones_like(q), q, k.detach(), v, out, lse, version="v1")[1])


@pytest.mark.parametrize("loss", [lambda out, lse: lse.sum(), lambda out, lse: (out * lse[..., None]).sum()])
def test_a_gradient_flows_through_lse(loss):
    tensors = leaves(3, 5)
    found = torch.autograd.grad(loss(*attention(*tensors, return_lse=True)), tensors)
    expected = torch.autograd.grad(loss(*plain_attention(*tensors)), tensors, materialize_grads=True)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.slow
def test_a_second_derivative_is_refused_when_it_is_taken():
    q, k, v = leaves(2, 3)
    (dq,) = torch.autograd.grad(attention(q, k, v).sum(), q, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        (dq.square().sum() + q.sum()).backward()


def test_a_tangent_is_refused_and_not_dropped():
    q, k, v = (x.detach() for x in leaves(2, 3))
    with torch.autograd.forward_ad.dual_level(), pytest.raises(RuntimeError, match="k has a tangent"):
        attention(q, torch.autograd.forward_ad.make_dual(k, torch.ones_like(k)), v)


def test_zeros_that_have_no_memory_can_be_the_gradient():
    tensors = leaves(2, 3)
    out, lse = attention(*tensors, return_lse=True)
    assert not any(x.any() for x in torch.autograd.grad(out.sgn().sum() + lse.sgn().sum(), tensors))


def test_changing_the_output_in_place_is_noticed():
    out = attention(*leaves(2, 3)).mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        out.sum().backward()


def test_autocast_casts_mixed_types_and_leaves_float64():
    q, k, v = leaves(3, 5)
    with torch.autocast("cpu", torch.float16):
        out = attention(q, k.bfloat16(), v, version="v1")
        with torch.no_grad():
            assert torch.equal(attention(q, k.bfloat16(), v, version="v1"), out)
        with pytest.raises(TypeError, match=r"float64.*q\.to\(torch\.float32\)"):
            attention(q.double(), k.double(), v.double())
    out.sum().backward()
    assert (out.dtype, q.grad.dtype) == (torch.float16, torch.float32)


@pytest.mark.slow
def test_every_kind_of_checkpointing_gives_the_same_gradients():
    def only_attention(context, operator, *args, **kwargs):
        seen.append(operator)
        return operator is torch.ops.attn_numba.attention.default

    tensors, seen = leaves(3, 5), []
    expected = gradients(attention, tensors)
    selective = partial(checkpoint.create_selective_checkpoint_contexts, only_attention)
    for options in (
        {"use_reentrant": True},
        {"use_reentrant": False},
        {"use_reentrant": False, "context_fn": selective},
    ):
        copies = [x.detach().requires_grad_() for x in tensors]
        checkpoint.checkpoint(attention, *copies, **options).square().sum().backward()
        assert_same([x.grad for x in copies], expected)
    assert torch.ops.attn_numba.attention.default in seen


def test_pytorchs_switch_asks_for_the_deterministic_pass(monkeypatch):
    asked, execute = [], backward.BackwardPass.execute
    monkeypatch.setattr(backward.BackwardPass, "execute", lambda *args: (asked.append(args[-1]), execute(*args)))
    tensors = leaves(1, 2)
    gradients(attention, tensors)
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    gradients(attention, tensors)
    assert asked == [False, True]


@pytest.mark.parametrize("needs_gradient", [False, True])
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda k: {"k": k.detach().numpy()}, TypeError, "k is NumPy"),
        (lambda k: {"k": k.to("meta")}, TypeError, "k is a PyTorch tensor on meta"),
        (lambda k: {"k": k.to_sparse()}, TypeError, "k is a sparse or nested"),
        (lambda k: {"k": k.half()}, TypeError, "k is float16 but q is float32"),
        (lambda k: {"causal": 1}, TypeError, "causal must be True or False"),
        (lambda k: {"scale": "1"}, TypeError, "scale must be a number"),
        (lambda k: {"return_lse": None}, TypeError, "return_lse must be True or False"),
        (lambda k: {"version": ["v1"]}, ValueError, "version is"),
        (lambda k: {"device": "gpu"}, ValueError, r"tensors on the CPU: pass q\.cuda\(\)"),
    ],
)
def test_wrong_arguments_are_named(change, error, message, needs_gradient):
    q, k, v = (x.detach().requires_grad_(needs_gradient) for x in leaves(2, 3))
    with pytest.raises(error, match=message):
        attention(**{"q": q, "k": k, "v": v} | change(k))


@pytest.mark.slow
def test_the_operators_are_registered_rightly():
    q, k, v = leaves(2, 3, heads=2, kv_heads=1)
    options, ends = (True, None, "fused4x4", "auto"), torch.tensor([2], dtype=torch.int32)
    torch.library.opcheck(torch.ops.attn_numba.attention.default, (q, k, v, *options, True, None, ends))
    q, k, v = q.detach()[..., ::2], k.detach()[..., :16], v.detach()[:, :, :1, :16].expand(-1, -1, 3, -1)
    torch.library.opcheck(
        torch.ops.attn_numba.attention.default, (q, k, v, *options, False, None, None), test_utils="test_faketensor"
    )
    out, lse = attention(q, k, v, *options, return_lse=True)
    torch.library.opcheck(
        torch.ops.attn_numba.attention_backward.default, (out, q, k, v, out, lse, lse, *options, False, ends - 1, ends)
    )


@pytest.mark.slow
def test_one_compiled_graph_trains_at_every_length():
    def step(q, k, v):
        out, lse = attention(q * 2, k, v, causal=True, scale=q.shape[-1] ** -0.25, return_lse=True)
        return out + lse[..., None]

    compiled = torch.compile(step, backend="aot_eager", fullgraph=True, dynamic=True)
    for lengths, stance in (((3, 5), "default"), ((4, 7), "fail_on_recompile")):
        tensors = leaves(*lengths)
        with torch.compiler.set_stance(stance):
            assert_same(gradients(compiled, tensors), gradients(step, tensors))


@pytest.mark.slow
@pytest.mark.parametrize("compiled", [False, True])
def test_a_padded_batch_has_the_gradients_of_its_sequences(compiled):
    function = torch.compile(attention, backend="aot_eager", fullgraph=True) if compiled else attention
    tensors = leaves(2, 5, batch=2)
    for ranges in ([(1, 5), (0, 3)], [(0, 2), (2, 4)]):
        starts, ends = torch.tensor(ranges, dtype=torch.int32).T

        def one_by_one(q, k, v, ranges=ranges):
            return torch.stack(
                [plain_attention(q[b], k[b, :, i:j], v[b, :, i:j])[0] for b, (i, j) in enumerate(ranges)]
            )

        padded = gradients(partial(function, kv_starts=starts, kv_ends=ends), tensors)
        torch.testing.assert_close(padded, gradients(one_by_one, tensors))


def test_key_ranges_may_not_change_before_the_backward_pass():
    out = attention(*leaves(2, 3), kv_ends=(ends := torch.tensor([2], dtype=torch.int32)))
    ends += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        out.sum().backward()


@pytest.mark.parametrize("empty", [{"batch": 0}, {"heads": 0}, {"n_q": 0}, {"n_k": 0}], ids=str)
def test_an_empty_axis_gives_what_pytorch_does(empty):
    tensors, sdpa = leaves(**{"n_q": 2, "n_k": 3} | empty), torch.nn.functional.scaled_dot_product_attention
    torch.testing.assert_close(attention(*tensors), sdpa(*tensors))
    torch.testing.assert_close(gradients(attention, tensors), gradients(sdpa, tensors))


@pytest.mark.slow
def test_compiling_with_autocast_and_checkpointing():
    def step(q, k, v):
        with torch.autocast("cpu", torch.float16):
            return checkpoint.checkpoint(attention, q, k, v, True, 1, "v1", use_reentrant=False)

    tensors = leaves(3, 5)
    assert_same(gradients(torch.compile(step, backend="aot_eager", fullgraph=True), tensors), gradients(step, tensors))


@pytest.mark.slow
def test_compiled_inference_works_out_no_lse(monkeypatch):
    monkeypatch.setattr("attn_numba.ladder._LSE", None)
    tensors = leaves(3, 5)
    with torch.inference_mode():
        assert torch.equal(torch.compile(attention, backend="aot_eager", fullgraph=True)(*tensors), attention(*tensors))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("imports", "name", "backend"),
    [
        ("import attn_numba, torch", "attn_numba.attention", "inductor"),
        ("import torch; from attn_numba import attention", "attention", "aot_eager"),
    ],
)
def test_the_first_call_of_a_process_may_be_a_compiled_one(imports, name, backend):
    script = f"""{imports}
step = lambda q: {name}(q, q, q, causal=True)
q = torch.randn(1, 3, 2, 32).transpose(1, 2).requires_grad_()
compiled = torch.compile(step, fullgraph=True, backend={backend!r})
assert torch.allclose(*(torch.autograd.grad(f(q).sum(), q)[0] for f in (compiled, step)), atol=1e-5)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])


def test_a_file_with_only_a_forward_pass_borrows_the_rest():
    own = pytorch.from_file(Path(__file__).parents[1] / "course" / "kernels" / "online.py")
    q, k, v = leaves(4, 4, dtype=torch.float16)
    out = own(q, k, v, causal=True)
    assert_gradients_right(
        torch.autograd.grad(out, (q, k, v), grad := torch.randn_like(out)), grad, q, k, v, None, True
    )
    with pytest.raises(TypeError, match=r"online\.py takes float16\. Write q\.to\(torch\.float16\)"):
        own(q.float(), k.float(), v.float())
    with pytest.raises(ValueError, match=r"kv_starts and kv_ends need .* online\.py does not have\. version='decode'"):
        own(q, k, v, kv_ends=torch.tensor([2], dtype=torch.int32))


@pytest.mark.slow
def test_a_files_own_backward_pass_is_the_one_that_runs(tmp_path):
    (path := tmp_path / "mine.py").write_text(OWN_FILE)
    own, tensors = pytorch.from_file(str(path)), leaves(3, 3, dtype=torch.float16)
    for function in (own, torch.compile(own, backend="aot_eager", fullgraph=True)):
        dq, dk, dv = torch.autograd.grad(function(*tensors).sum(), tensors)
        assert_same((dq, dk, dv), (tensors[0], torch.full_like(dk, 7), torch.ones_like(dv)))
