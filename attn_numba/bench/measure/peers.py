"""Attention by PyTorch and by NumPy, with our mask: the last query sees the last key, and a row with no key is zero."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from attn_numba.problem import Problem

_SDPA_BACK_ENDS = {
    "sdpa-math": "MATH",
    "sdpa-efficient": "EFFICIENT_ATTENTION",
    "sdpa-flash": "FLASH_ATTENTION",
    "sdpa-cudnn": "CUDNN_ATTENTION",
}
# Their backward passes would first copy the output and its gradient into this layout, and be charged for the copies.
_LENGTH_BEFORE_HEADS = ("sdpa-flash", "sdpa-efficient")


def with_pytorch(name: str, problem: Problem, q: Any, k: Any, v: Any) -> Any:
    import torch
    from torch.nn.attention import SDPBackend, bias, sdpa_kernel

    blind = _rows_with_no_key(problem)
    q, n_q, n_k = q[:, :, blind:] if blind else q, problem.n_q - blind, problem.n_k
    if name == "torch-unfused":
        scores = _grouped(q * problem.scale, problem) @ k[:, :, None].mT
        if problem.causal:
            scores.masked_fill_(scores.new_ones((n_q, n_k), dtype=torch.bool).triu(1 + n_k - n_q), -math.inf)
        out = (scores.softmax(-1) @ v[:, :, None]).reshape(q.shape)
    else:
        options: dict[str, Any] = {"enable_gqa": True} if "grouped heads" in problem.features else {}
        if problem.causal and n_q > 1:  # is_causal aligns the first query with the first key
            options |= {"is_causal": True} if n_q == n_k else {"attn_mask": bias.causal_lower_right(n_q, n_k)}
        with sdpa_kernel(getattr(SDPBackend, _SDPA_BACK_ENDS[name])):
            out = torch.nn.functional.scaled_dot_product_attention(q, k, v, scale=problem.scale, **options)
    return torch.nn.functional.pad(out, (0, 0, blind, 0)) if blind else out


def decoding_with_pytorch(name: str, problem: Problem, q: Any, k: Any, v: Any, fold: bool) -> Any:
    """The best calls that we know for a few queries. The result has q's shape only after a `reshape`.

    To `fold` is to pass the heads of a group as more query rows of one head, so that they share each read of the cache.
    Only FlashAttention-2 can align a causal mask with the last key. cuDNN gets an array, made once, as a model's is.
    """
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    is_masked, group = problem.causal and problem.n_q > 1, problem.heads // problem.kv_heads if fold else 1
    if not (fold or (is_masked and name == "sdpa-cudnn")):
        return with_pytorch(name, problem, q, k, v)
    q = q.reshape(problem.batch, -1, group * problem.n_q, problem.dim)
    mask = _mask_array(problem.n_q, problem.n_k, group, q.dtype, q.device) if is_masked else None
    with sdpa_kernel(getattr(SDPBackend, _SDPA_BACK_ENDS[name])):
        return torch.nn.functional.scaled_dot_product_attention(
            q, k, v, mask, scale=problem.scale, enable_gqa=q.shape[1] != problem.kv_heads
        )


@lru_cache(maxsize=2)  # folded and not
def _mask_array(n_q: int, n_k: int, group: int, dtype: Any, device: Any) -> Any:
    """To be added to the scores. PyTorch would turn a boolean one into this at every call."""
    import torch

    return torch.full((n_q, n_k), -math.inf, dtype=dtype, device=device).triu(1 + n_k - n_q).repeat(group, 1)


def backward_with_pytorch(name: str, problem: Problem, grad: Any, q: Any, k: Any, v: Any) -> Callable[[], Any]:
    """Run the forward pass now. The result runs the backward pass alone, any number of times, and gives dq, dk, dv."""
    import torch

    if name in _LENGTH_BEFORE_HEADS:
        grad, q, k, v = (array.transpose(1, 2).contiguous().transpose(1, 2) for array in (grad, q, k, v))
    inputs = [array.detach().requires_grad_() for array in (q, k, v)]
    with torch.enable_grad():
        out = with_pytorch(name, problem, *inputs)

    def backward() -> Any:
        # Autograd launches on the forward pass's stream, and is kept to this thread. `grad` adds to no `.grad`.
        with torch.autograd.set_multithreading_enabled(False):
            return torch.autograd.grad(out, inputs, grad, retain_graph=True)

    return backward


def with_numpy(problem: Problem, q: np.ndarray, k: np.ndarray, v: np.ndarray) -> np.ndarray:
    """As a careful programmer would write it. Its products run on the BLAS library's threads."""
    blind = _rows_with_no_key(problem)
    q, n_q, n_k = q[:, :, blind:], problem.n_q - blind, problem.n_k
    scores = _grouped(q * np.float32(problem.scale), problem) @ k[:, :, None].mT
    if problem.causal:
        scores[..., ~np.tri(n_q, n_k, n_k - n_q, dtype=bool)] = -np.inf
    scores -= scores.max(axis=-1, keepdims=True)
    weights = np.exp(scores, out=scores)
    out = (weights @ v[:, :, None] / weights.sum(axis=-1, keepdims=True)).reshape(q.shape)
    return np.pad(out, [(0, 0), (0, 0), (blind, 0), (0, 0)]) if blind else out


def _rows_with_no_key(problem: Problem) -> int:
    return max(0, problem.n_q - problem.n_k) if problem.causal else 0


def _grouped(q: Any, problem: Problem) -> Any:
    """With an axis for the heads that share one head of K and V."""
    return q.reshape(problem.batch, problem.kv_heads, -1, *q.shape[2:])
