"""Which attention problems are too big to simulate, told from their sizes before anything is allocated.

The launcher refuses a launch from what it counts, which can take many seconds. For the rungs those counts are known.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from attn_numba.dtypes import storage_type
from attn_numba.problem import Problem
from attn_numba.sim.runtime import machine, watchdog
from attn_numba.sim.runtime.simulator import Simulator
from attn_numba.sim.state.shadow import BLOCK_BITS

_SCORES = 2**27
_ARRAY_BYTES = 1 << 30
_MARGIN = 1.5  # on the launcher's limits, so that an estimate refuses nothing that they admit
_PATIENCE = 8  # likewise, so that they refuse nothing that an estimate admits
_IN_SECONDS = 1 / 10  # of the limits


class Cost(NamedTuple):
    """What a rung takes to simulate, in the units of the launcher's limits. Where it has two tilings, the lesser."""

    rows: int  # of queries in a block
    least_keys: int  # fewer cost as much as this many
    steps: float  # of a block for each key
    work: float  # likewise
    row_work: float = 0  # of a launch that has a block for each row
    idle: float = 1 / 6  # the share of its least that a block costs if the mask hides every key from it
    persistent: bool = False


def _v0(dim: int) -> Cost:
    steps = min(34 + 33 * dim, 271 + 3 * dim)
    return Cost(1, 1, steps, steps * -(-dim // 32) / 30)


def _fused4x4(dim: int) -> Cost:
    rows, steps = min(64, 8192 // dim), min(60 + 9.4 * dim, 1260)
    return Cost(rows, 4096 // rows, steps, 0.27 * steps)


COSTS: dict[str, Callable[[int], Cost]] = {  # by the label of a rung or a pass, for a dim that it is built for
    "unfused": lambda dim: Cost(16, 16, 8.2, 2.1 + 0.14 * max(dim, 16), row_work=150),
    "fused4x4": _fused4x4,
    "v0": _v0,
    "v1": lambda dim: Cost(1, 2, 140 + dim / 6, (140 + dim / 6) * dim / 960),
    "v2": lambda dim: Cost(8, 7, 110 + 0.6 * dim, 9 + 0.33 * dim),
    "v3": lambda dim: Cost(16, 36, 6 + 2.1 * dim, 1 + 0.137 * dim),
    "v4": lambda dim: Cost(64, 42, 8 + 0.58 * dim, 4.5 + 0.34 * dim),
    "v5": lambda dim: Cost(128, 44, 9 + 0.31 * dim, 8.5 + 0.61 * dim),
    "v6": lambda dim: Cost(128, 74, 8.6 + 0.095 * dim, 8.6 + 0.59 * dim),
    "v7": lambda dim: Cost(64, 70, 26 + 0.53 * dim, 3 + 0.33 * dim, idle=1),
    **dict.fromkeys(
        ("v8", "v8-cooperative", "v8-ping-pong"),
        lambda dim: Cost(128, 70, 57 + 0.13 * dim, 27 + 1.4 * dim, idle=1, persistent=True),
    ),
    "decode": lambda dim: Cost(16, 150, 4 + 0.23 * dim, 0.5 + 0.145 * dim),  # see `_packed`
    "the log-sum-exp kernel": lambda dim: Cost(4, 2, 47 + 0.35 * dim, 6.3 + 0.045 * dim),
    "v1's backward pass": lambda dim: Cost(4, 2, 97 + dim, 12.6 + 0.135 * dim),
    **dict.fromkeys(("v7's backward pass", "v8's backward pass"), lambda dim: Cost(64, 1, 0, 0, row_work=0.06 * dim)),
}


def _v7_backward(dim: int) -> Cost:
    return Cost(128 if dim <= 128 else 64, 64, 170 + 0.7 * dim, min(13 + 1.85 * dim, 370))


def _v8_backward(dim: int) -> Cost:
    return Cost(128, 96, 55 + 0.28 * dim, 27 + 1.63 * dim, persistent=True) if dim <= 128 else _v7_backward(dim)


# A backward pass also has a kernel whose blocks own keys and walk the query rows. In its cost, the two change places.
KEY_COSTS: dict[str, Callable[[int], Cost]] = {
    "v1's backward pass": lambda dim: Cost(4, 1, 110 + 1.35 * dim, 14.5 + 0.18 * dim),
    "v7's backward pass": _v7_backward,
    "v8's backward pass": _v8_backward,
}


def estimate(cost: Cost, problem: Problem) -> tuple[float, float]:
    """The steps of the longest block, and the work of the biggest launch."""
    blocks, rows = problem.blocks(cost.rows), problem.batch * problem.heads * problem.n_q
    seeing = min(problem.n_k / problem.n_q, 1) if problem.causal else 1  # the share of the rows that see any key
    keys = max(problem.flops / (4 * problem.dim * rows), cost.least_keys * max(seeing, cost.idle), 1)  # on average
    longest = max(problem.n_k, keys * blocks / Simulator.multiprocessors * cost.persistent)
    return longest * cost.steps, max(blocks * keys * cost.work, rows * cost.row_work)


def _packed(problem: Problem) -> Problem:
    """A problem with as many blocks of 16 rows as cost the same as decode's blocks do.

    There a block has up to 128 of a group's rows, and a part of the keys if the blocks are few.
    """
    rows = problem.heads // problem.kv_heads * problem.n_q
    blocks = problem.batch * problem.kv_heads * -(-rows // 128)
    parts, weight = max(Simulator.multiprocessors // blocks, 1), (1 + min(-(-rows // 16), 8)) / 2
    batch, keys = math.ceil(blocks * parts * weight), math.ceil(problem.n_k / parts)
    return replace(problem, batch=batch, heads=1, kv_heads=1, n_q=1, n_k=keys, causal=False)


def estimates(name: str, problem: Problem, dim: int) -> Iterator[tuple[float, float, int]]:
    """`estimate`, and the number of blocks, for the kernels that own rows and then for the one that owns keys."""
    if name == "decode":
        problem = _packed(problem)
    if name in COSTS:
        cost = COSTS[name](dim)
        yield *estimate(cost, problem), problem.blocks(1 if cost.row_work else cost.rows)
    if name in KEY_COSTS:
        cost, seeing = KEY_COSTS[name](dim), min(problem.n_q, problem.n_k) if problem.causal else problem.n_q
        rows = problem.heads // problem.kv_heads * max(seeing, cost.least_keys)  # a block walks every head of its group
        swapped = replace(problem, heads=problem.kv_heads, n_q=problem.n_k, n_k=rows, causal=False)
        yield *estimate(cost, swapped), swapped.blocks(cost.rows)


def share_of_limit(name: str, problem: Problem, dim: int) -> float:
    """More than 1 is too big. `dim` is the problem's once padded. A rung with no `Cost` is held to plain sizes."""
    rows = problem.batch * max(problem.heads * problem.n_q, problem.kv_heads * problem.n_k)
    shares = [problem.scores / _SCORES, rows * dim * storage_type(problem.dtype).itemsize / _ARRAY_BYTES]
    work_limit = watchdog.WORK_LIMIT * (2 if problem.causal else 1)  # as for any launch whose blocks differ
    for steps, work, blocks in estimates(name, problem, dim):
        shares += steps / machine.STEP_LIMIT / _MARGIN, work / work_limit / _MARGIN, (blocks + 1) / (1 << BLOCK_BITS)
    return max(shares)


def check(name: str, problem: Problem, dim: int) -> None:
    if (share := share_of_limit(name, problem, dim)) <= 1:
        return
    smaller = problem
    while share_of_limit(name, smaller, dim) > _IN_SECONDS:
        smaller = _halved(smaller)
    raise ValueError(
        f"q {problem.q_shape} and k {problem.kv_shape} make {problem.scores:,} scores, which is too big to simulate: "
        f"for {name} it is {share:,.1f} times the limit. With q {smaller.q_shape} and k {smaller.kv_shape} it takes "
        "seconds, and every rung can do (1, 2, 128, 64). Use a smaller problem, or a GPU."
    )


def _halved(problem: Problem) -> Problem:
    """Batch and heads go first, as they change least what a kernel does. Equal lengths stay equal."""
    if problem.batch > 1:
        return replace(problem, batch=problem.batch // 2)
    if problem.kv_heads > 1:
        kv_heads = problem.kv_heads // 2
        return replace(problem, heads=problem.heads // problem.kv_heads * kv_heads, kv_heads=kv_heads)
    if problem.heads > 1:
        return replace(problem, heads=problem.heads // 2)
    length = max(problem.n_q, problem.n_k) // 2
    return replace(problem, n_q=min(problem.n_q, length), n_k=min(problem.n_k, length))


@contextmanager
def sized_up() -> Iterator[None]:
    """For the launches of a rung that `check` has admitted: let them finish."""
    token = machine.patience.set(_PATIENCE)
    try:
        yield
    finally:
        machine.patience.reset(token)
