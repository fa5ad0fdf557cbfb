"""`attention()` and `attention_backward()`."""

import sys
from typing import Any

from attn_numba.calls import backward_pass, choose_device, forward_pass, is_direct

__all__ = ["attention", "attention_backward", "choose_device"]


def attention(
    q: Any,
    k: Any,
    v: Any,
    causal: bool = False,
    scale: float | None = None,
    version: str = "auto",
    device: str = "auto",
    *,
    kv_starts: Any = None,
    kv_ends: Any = None,
    return_lse: bool = False,
) -> Any:
    """softmax(q @ k.T * scale) @ v, by one of the workshop's kernels.

    Args:
        q: (batch, heads, n_q, dim), (heads, n_q, dim) or (n_q, dim).
        k, v: the same with length n_k. They may have fewer heads, each shared by a group of q's heads.
        causal: query i sees key j only if j <= i + n_k - n_q. A row that sees no key is zero.
        scale: dim ** -0.5 unless given.
        version: a rung's name, such as "v3" or "decode", or "auto" for the fastest that can run the problem.
        device: "gpu", "cpu" for the simulator, or "auto" for the GPU if there is one.
        kv_starts, kv_ends: int32 arrays of shape (batch,), of q's library and on its device. Sequence b sees only the
            keys kv_starts[b] <= j < kv_ends[b], and kv_ends[b] takes n_k's place in the causal mask. They are read on
            the device, and clamped to the keys that there are.
        return_lse: return `(out, lse)`. `lse` is each row's log-sum-exp, which `attention_backward` needs: float32,
            of q's shape without dim, and -inf where a row sees no key.

    Returns:
        An array of q's shape, type and library. NumPy arrays are copied to the device and back. PyTorch, CuPy and
        Numba device arrays are used where they lie, on their library's current stream, and nothing waits. PyTorch
        tensors may require a gradient, and those on the CPU go to the simulator.
    """
    torch = sys.modules.get("torch")
    if torch and isinstance(q, torch.Tensor) and not is_direct(torch, (q, k, v)):
        import attn_numba.integrations.pytorch as pytorch  # quicker than `from ... import`

        return pytorch.attention(q, k, v, causal, scale, version, device, return_lse, kv_starts, kv_ends)
    return forward_pass(q, k, v, causal, scale, version, device, return_lse, kv_starts, kv_ends)


def attention_backward(
    grad: Any,
    q: Any,
    k: Any,
    v: Any,
    out: Any,
    lse: Any,
    causal: bool = False,
    scale: float | None = None,
    version: str = "auto",
    device: str = "auto",
    *,
    kv_starts: Any = None,
    kv_ends: Any = None,
    deterministic: bool = False,
) -> tuple[Any, Any, Any]:
    """The gradients of a loss with respect to q, k and v, given its gradient with respect to attention's output.

    Args:
        grad: the gradient with respect to `out`, of its shape and type.
        q, k, v, causal, scale, kv_starts, kv_ends: as they were given to `attention`.
        out, lse: what `attention(..., return_lse=True)` returned.
        version: "v1", "v7", "v8", or "auto" for the fastest that can run the problem. "decode" means "auto" here,
            and other rungs borrow v1's.
        device: as for `attention`.
        deterministic: add up dq in a fixed order, so that every run gives the same bits.

    Returns:
        `(dq, dk, dv)`, with the shapes, type and library of q, k and v.
    """
    inputs, torch = (grad, q, k, v, out, lse, None, kv_starts, kv_ends), sys.modules.get("torch")
    if torch and isinstance(q, torch.Tensor):
        import attn_numba.integrations.pytorch as pytorch

        return pytorch.attention_backward(inputs, causal, scale, version, device, deterministic)
    return backward_pass(inputs, causal, scale, version, device, deterministic)
