"""v1's backward pass: the derivation, one pair of a query row and a key at a time.

A row of dQ is a sum over keys, and a row of dK or dV is a sum over query rows. So there are two kernels. In the first
a warp owns a query row, and in the second a key. Each sum then has one owner, which adds it up in registers and always
in the same order. A lane owns every 32nd column.

What limits it: both kernels work out every P and dS, with shuffles and no tensor cores.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import cuda, float32

from attn_numba.device import Array, Device
from attn_numba.kernels.backward.lse import LANES, WARPS, dot
from attn_numba.kernels.common import ONE, ZERO, device_function, inlined, kernel, locate, sequence_keys, visible_keys
from attn_numba.problem import BackwardTensors, Problem


@device_function
def weight(q_row: Array, k_row: Array, lse: float, scale: float) -> float:
    """P, as the forward pass had it. The `min` keeps the rounding of a huge score from taking it past 1."""
    return math.exp(min(dot(q_row, k_row, scale) - lse, ZERO))


@inlined
def add_row(acc: Array, factor: float, row: Array) -> None:
    for i in range(len(acc)):
        acc[i] += factor * float32(row[i * LANES + cuda.threadIdx.x])


@inlined
def store_row(row: Array, acc: Array, factor: float) -> None:
    for i in range(len(acc)):
        row[i * LANES + cuda.threadIdx.x] = acc[i] * factor


@cache
def build(dim: int) -> tuple[Any, Any]:
    columns = dim // LANES  # per lane

    @kernel
    def query_gradients(
        grad: Array, q: Array, k: Array, v: Array, out: Array, lse: Array, dq: Array, delta: Array,
        grad_lse: Array | None, scale: float, causal: bool, kv_starts: Array | None, kv_ends: Array | None,
    ) -> None:  # fmt: skip
        """D = rowsum(dO * O), and dQ = dS K * scale"""
        batch, head, kv_head, first_row = locate(q, k, WARPS)
        row = first_row + cuda.threadIdx.y
        if row >= q.shape[2]:
            return
        q_row, grad_row = q[batch, head, row], grad[batch, head, row]

        d = dot(grad_row, out[batch, head, row], ONE)
        if grad_lse is not None:
            d -= grad_lse[batch, head, row]  # the gradient of lse by a score is P, so this adds P * grad_lse to dS
        if cuda.threadIdx.x == 0:
            delta[batch, head, row] = d

        dq_row = cuda.local.array(columns, float32)
        dq_row[:] = ZERO
        start, end = sequence_keys(kv_starts, kv_ends, batch, k.shape[2])
        for key in range(start, visible_keys(q, k[:, :, :end], row, causal)):
            k_row, v_row = k[batch, kv_head, key], v[batch, kv_head, key]
            p = weight(q_row, k_row, lse[batch, head, row], scale)
            ds = p * (dot(grad_row, v_row, ONE) - d)
            add_row(dq_row, ds, k_row)
        store_row(dq[batch, head, row], dq_row, scale)

    @kernel
    def key_gradients(
        grad: Array, q: Array, k: Array, v: Array, lse: Array, delta: Array, dk: Array, dv: Array,
        scale: float, causal: bool, kv_starts: Array | None, kv_ends: Array | None,
    ) -> None:  # fmt: skip
        """dV = P^T dO, and dK = dS^T Q * scale"""
        batch, kv_head, _, first_key = locate(k, k, WARPS)
        key, group = first_key + cuda.threadIdx.y, q.shape[1] // k.shape[1]
        n_q, n_k = q.shape[2], k.shape[2]
        if key >= n_k:
            return
        k_row, v_row = k[batch, kv_head, key], v[batch, kv_head, key]
        start, end = sequence_keys(kv_starts, kv_ends, batch, n_k)
        first_row = max(0, key + n_q - end) if causal else 0  # the first that sees this key
        if key < start or key >= end:
            first_row = n_q  # no row sees padding, so its gradients stay 0

        dk_row, dv_row = cuda.local.array(columns, float32), cuda.local.array(columns, float32)
        dk_row[:] = ZERO
        dv_row[:] = ZERO
        for head in range(kv_head * group, (kv_head + 1) * group):  # every head of Q that shares this key
            for row in range(first_row, n_q):
                q_row, grad_row = q[batch, head, row], grad[batch, head, row]
                p = weight(q_row, k_row, lse[batch, head, row], scale)
                ds = p * (dot(grad_row, v_row, ONE) - delta[batch, head, row])
                add_row(dv_row, p, grad_row)
                add_row(dk_row, ds, q_row)
        store_row(dk[batch, kv_head, key], dk_row, scale)
        store_row(dv[batch, kv_head, key], dv_row, ONE)

    return query_gradients, key_gradients


def launch(device: Device, problem: Problem, tensors: BackwardTensors, deterministic: bool = False) -> None:
    """It is deterministic whether or not that is asked for."""
    grad, q, k, v, out, lse, dq, dk, dv, grad_lse, kv_starts, kv_ends = tensors
    query_gradients, key_gradients = build(problem.dim)
    delta = device.empty(problem.q_shape[:3], np.float32)
    block, rest = (LANES, WARPS), (np.float32(problem.scale), problem.causal, kv_starts, kv_ends)
    device.launch(query_gradients, problem.blocks(WARPS), block, grad, q, k, v, out, lse, dq, delta, grad_lse, *rest)
    device.launch(key_gradients, problem.key_blocks(WARPS), block, grad, q, k, v, lse, delta, dk, dv, *rest)
