"""Attention as a part of PyTorch: autograd, autocast and `torch.compile`. `attention()` comes here when it needs to.

There are two routes to the same kernels. Whatever traces a program, such as the compiler, sees custom operators. An
ordinary training step goes through an `autograd.Function`, which costs the host much less.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

try:
    import torch
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("this needs PyTorch: install it with `pip install torch`", name="torch") from error
from torch import Tensor
from torch.autograd import forward_ad

from attn_numba import backward, calls, ladder
from attn_numba.gpu import driver
from attn_numba.gpu.foreign import PYTORCH, library_of
from attn_numba.problem import Problem

__all__ = ["from_file"]

_PLAIN_TENSORS = (Tensor, torch.nn.Parameter)

# An operator takes no objects, so what `from_file` loads goes by a name, as a rung does.
_own_rungs: dict[str, ladder.Rung] = {}
_own_passes: dict[str, backward.BackwardPass] = {}


def attention(
    q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None, version: str, device: str, return_lse: bool,
    kv_starts: Tensor | None = None, kv_ends: Tensor | None = None,
) -> Any:  # fmt: skip
    _check(causal, scale, version, device, q=q, k=k, v=v, **_given(kv_starts, kv_ends))
    calls.check_flag("return_lse", return_lse)
    if torch._C._is_any_autocast_enabled():
        q, k, v = _autocast(q), _autocast(k), _autocast(v)
    arguments = q, k, v, bool(causal), None if scale is None else float(scale), version, device
    needs_gradient = torch.is_grad_enabled() and (q.requires_grad or k.requires_grad or v.requires_grad)
    if _is_traced(q, k, v):
        both = _forward_operator(*arguments, bool(return_lse or needs_gradient), kv_starts, kv_ends)
    elif needs_gradient:
        both = _Differentiable.apply(*arguments, True, kv_starts, kv_ends)
    else:
        return _forward(*arguments, return_lse, kv_starts, kv_ends)
    return both if return_lse else both[0]


def attention_backward(
    inputs: tuple[Any, ...], causal: bool, scale: float | None, version: str, device: str, deterministic: bool
) -> tuple[Tensor, ...]:
    grad, q, k, v, out, lse, grad_lse, *ranges = inputs
    _check(causal, scale, version, device, grad=grad, q=q, k=k, v=v, out=out, lse=lse, **_given(*ranges))
    calls.check_flag("deterministic", deterministic)
    options = bool(causal), None if scale is None else float(scale), version, device, bool(deterministic)
    return _gradients(inputs[:6], grad_lse, (*options, *ranges))


def from_file(path: str | PathLike[str]) -> Callable[..., Tensor]:
    """Someone's own kernels as `f(q, k, v, causal=False, scale=None)`, a function of tensors that autograd can follow.

    The file defines `attention`, and may define `attention_backward`. What it lacks is borrowed from the workshop.
    """
    rung, its_backward = ladder.from_file(Path(path)), backward.from_file(Path(path))
    name = f"{rung.name} ({len(_own_rungs)})"
    _own_rungs[name] = replace(rung, launch=partial(_launch_as_numba_does, rung.launch))
    _own_passes[name] = replace(its_backward, launch=partial(_launch_as_numba_does, its_backward.launch))

    def own_attention(
        q: Tensor, k: Tensor, v: Tensor, causal: bool = False, scale: float | None = None,
        *, kv_starts: Tensor | None = None, kv_ends: Tensor | None = None,  # only to be refused, with the reason
    ) -> Tensor:  # fmt: skip
        return attention(q, k, v, causal, scale, name, "auto", False, kv_starts, kv_ends)

    return own_attention


def _launch_as_numba_does(launch: Callable[..., None], device: Any, *arguments: Any) -> None:
    """A plain `kernel[grid, block](...)` knows nothing of the simulator, or of PyTorch's stream."""
    if device.name == "cpu":
        from attn_numba.sim.runtime.intercept import redirected

        with redirected(device):
            return launch(device, *arguments)
    if not device.stream:
        return launch(device, *arguments)
    if torch.cuda.is_current_stream_capturing():
        raise RuntimeError("a CUDA graph cannot capture the kernels of a file, which launch on the default stream")
    driver.order_streams(first=device.stream, then=0)
    launch(device, *arguments)
    driver.order_streams(first=0, then=device.stream)


def _given(kv_starts: Any, kv_ends: Any) -> dict[str, Any]:
    return {name: x for name, x in (("kv_starts", kv_starts), ("kv_ends", kv_ends)) if x is not None}


def _check(causal: Any, scale: Any, version: Any, device: Any, **tensors: Any) -> None:
    """Only what an operator would convert, or refuse in words of its own. The rest is checked when it runs."""
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            library_of(**tensors)  # which refuses a mixture
            raise TypeError(f"{name} is a {type(tensor).__name__}: pass PyTorch tensors")
        if type(tensor) is not Tensor:
            PYTORCH.adopt(name, tensor)
        if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
            raise RuntimeError(f"{name} has a tangent, and attn_numba's attention has no forward-mode derivative")
    if type(causal) is not bool or not (scale is None or isinstance(scale, float)):
        Problem.of(tensors["q"], tensors["k"], tensors["v"], scale, causal)
    if not isinstance(version, str):
        ladder.check_version(version)
    if not isinstance(device, str):
        calls.choose_device(device)


def _autocast(x: Tensor) -> Tensor:
    """As PyTorch's own attention is treated: all but float64 become the type that autocast has on their device."""
    kind = "cuda" if x.is_cuda else "cpu"
    if torch.is_autocast_enabled(kind) and x.is_floating_point() and x.dtype != torch.float64:
        return x.to(torch.get_autocast_dtype(kind))
    return x


def _is_traced(*tensors: Tensor) -> bool:
    """Whether something is following the operators that run, and these may be stand-ins with no memory."""
    if torch.compiler.is_dynamo_compiling() or torch._C._len_torch_dispatch_stack():
        return True
    return any(type(x) not in _PLAIN_TENSORS for x in tensors)


# The kernels


def _forward(q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None, version: str, *rest: Any) -> Any:
    return calls.forward_pass(q, k, v, causal, scale, _own_rungs.get(version, version), *rest)


def _backward(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, out: Tensor, lse: Tensor, grad_lse: Tensor | None,
    causal: bool, scale: float | None, version: str, device: str, deterministic: bool,
    kv_starts: Tensor | None, kv_ends: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
    # Autograd may stand for zeros by a tensor that has no memory.
    if grad._is_zerotensor():
        grad = torch.zeros_like(out)
    if grad_lse is not None and grad_lse._is_zerotensor():
        grad_lse = None
    inputs = grad, q, k, v, out, lse, grad_lse, kv_starts, kv_ends
    deterministic = deterministic or torch.are_deterministic_algorithms_enabled()
    return calls.backward_pass(inputs, causal, scale, _own_passes.get(version, version), device, deterministic)


# The operators


@torch.library.custom_op("attn_numba::attention", mutates_args=())
def _forward_operator(
    q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None, version: str, device: str, return_lse: bool,
    kv_starts: Tensor | None, kv_ends: Tensor | None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """An operator always has the same outputs, so an `lse` that nobody wants is empty."""
    result = _forward(q, k, v, causal, scale, version, device, return_lse, kv_starts, kv_ends)
    return result if return_lse else (result, q.new_empty(0, dtype=torch.float32))


@_forward_operator.register_fake
def _forward_layouts(
    q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float | None, version: str, device: str, return_lse: bool,
    *ranges: Tensor | None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    return PYTORCH.result("out", q), PYTORCH.result("lse", q) if return_lse else q.new_empty(0, dtype=torch.float32)


_backward_operator = torch.library.custom_op("attn_numba::attention_backward", _backward, mutates_args=())


@_backward_operator.register_fake
def _backward_layouts(grad: Tensor, q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    return PYTORCH.result("dq", q), PYTORCH.result("dk", k), PYTORCH.result("dv", v)


# Autograd, which both routes share


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:3], *output, *inputs[8:])
    ctx.options = (*inputs[3:7], False)
    ctx.set_materialize_grads(False)  # so that an unused lse gives None, and not zeros for a kernel to read


def _differentiate(ctx: Any, grad: Tensor | None, grad_lse: Tensor | None) -> tuple[Tensor | None, ...]:
    q, k, v, out, lse, *ranges = ctx.saved_tensors
    inputs = torch.zeros_like(out) if grad is None else grad, q, k, v, out, lse
    return *_gradients(inputs, grad_lse, (*ctx.options, *ranges)), None, None, None, None, None, None, None


def _gradients(inputs: tuple[Tensor, ...], grad_lse: Tensor | None, options: tuple[Any, ...]) -> tuple[Tensor, ...]:
    """`options` are the arguments of `_backward` that follow `grad_lse`."""
    # Only the operator puts its results in autograd's graph, where they refuse a second derivative.
    recorded = torch.is_grad_enabled() and any(x.requires_grad for x in inputs)
    run: Callable[..., Any] = _backward_operator if recorded or _is_traced(*inputs) else _backward
    return run(*inputs, grad_lse, *options)


def _refuse_second_derivative(ctx: Any, *grads: Tensor) -> None:
    raise RuntimeError(
        "attn_numba's attention has no second derivative: its backward pass cannot be differentiated. For that, use "
        "PyTorch's scaled_dot_product_attention under torch.nn.attention.sdpa_kernel(SDPBackend.MATH)"
    )


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor]:
        output = _forward(*inputs)
        _save(ctx, inputs, output)
        return output

    backward = staticmethod(_differentiate)


_forward_operator.register_autograd(_differentiate, setup_context=_save)
_backward_operator.register_autograd(_refuse_second_derivative)
