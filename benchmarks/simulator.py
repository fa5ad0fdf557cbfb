"""Time the simulator beside Numba's own, on tiled attention at length 128 and dim 64.

    python benchmarks/simulator.py

Two kernels bound the range. In `rows` a thread owns a query row, so there are few threads with long loops: the worst
case for a simulator that runs all threads at once. `v1` is the workshop's rung, with a thread for each output element.

Each figure comes from a fresh process, and is the least CPU time of a few launches. Every result is checked.
"""

import json
import math
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import cuda, float32

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

LENGTH, DIM, TILE, THREADS = 128, 64, 32, 64
REPEATS = 3
NUMBA_V1_ROWS = 2  # Numba's simulator needs seconds for each block of v1 and runs them in turn, so its time is scaled


@cuda.jit
def rows_kernel(q: Any, k: Any, v: Any, out: Any, scale: float) -> None:
    k_tile = cuda.shared.array((TILE, DIM), float32)
    v_tile = cuda.shared.array((TILE, DIM), float32)
    q_row = cuda.local.array(DIM, float32)
    total = cuda.local.array(DIM, float32)
    head, row, me = cuda.blockIdx.y, cuda.grid(1), cuda.threadIdx.x
    for d in range(DIM):
        q_row[d] = q[0, head, row, d]
        total[d] = 0
    row_max, row_sum = float32(-1e30), float32(0)

    for start in range(0, k.shape[2], TILE):
        for j in range(TILE):
            k_tile[j, me] = k[0, head, start + j, me]
            v_tile[j, me] = v[0, head, start + j, me]
        cuda.syncthreads()
        for j in range(TILE):
            score = float32(0)
            for d in range(DIM):
                score += q_row[d] * k_tile[j, d]
            new_max = max(row_max, score * scale)
            shrink, weight = math.exp(row_max - new_max), math.exp(score * scale - new_max)
            row_max, row_sum = new_max, row_sum * shrink + weight
            for d in range(DIM):
                total[d] = total[d] * shrink + weight * v_tile[j, d]
        cuda.syncthreads()

    for d in range(DIM):
        out[0, head, row, d] = total[d] / row_sum


def measure(name: str, simulator: str, heads: int) -> dict[str, float]:
    """`simulator` is "numba", "fast" or "checked"."""
    if simulator == "numba":  # its `jit` does not take all of the real one's options
        jit = cuda.jit
        cuda.jit = lambda device=False, **options: jit(device=device)
    from attn_numba.kernels import v1_tiled

    n_q = NUMBA_V1_ROWS if (name, simulator) == ("v1", "numba") else LENGTH
    rng, scale = np.random.default_rng(0), np.float32(DIM**-0.5)
    q, k, v = (rng.standard_normal((1, heads, length, DIM), np.float32) for length in (n_q, LENGTH, LENGTH))
    out = np.full_like(q, np.nan)
    if name == "rows":
        launch = launcher(simulator, rows_kernel, (n_q // THREADS, heads), THREADS, q, k, v, out, scale)
    else:
        launch = launcher(simulator, v1_tiled.build(DIM, q.dtype), heads * n_q, DIM, q, k, v, out, scale, False)

    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        launch()
        seconds.append(time.process_time() - start)
    weights = np.exp(q @ k.swapaxes(2, 3) * scale)
    np.testing.assert_allclose(out, weights / weights.sum(axis=3, keepdims=True) @ v, atol=1e-4, equal_nan=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": min(seconds) * LENGTH / n_q, "first": seconds[0] * LENGTH / n_q, "megabytes": peak / 1e6}


def launcher(simulator: str, kernel: Any, grid: Any, block: int, *args: Any) -> Callable[[], None]:
    if simulator == "numba":
        return lambda: kernel[grid, block](*args)
    from attn_numba.sim.device import Simulator

    return lambda: Simulator(checks=simulator == "checked").launch(kernel, grid, block, *args)


def in_fresh_process(name: str, simulator: str, heads: int = 1) -> dict[str, float]:
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": str(int(simulator == "numba")), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, __file__, name, simulator, str(heads)]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    print("| kernel | simulator | first launch | later launches | speed-up | 10 heads | peak memory at 10 heads |")
    print("|---|---|---|---|---|---|---|")
    for name in ("rows", "v1"):
        theirs = in_fresh_process(name, "numba")
        print(f"| `{name}` | Numba's | {theirs['first']:.2f} s | {theirs['seconds']:.2f} s | | | |", flush=True)
        for simulator, label in (("fast", "ours, no checks"), ("checked", "ours, with checks")):
            ours, tenfold = in_fresh_process(name, simulator), in_fresh_process(name, simulator, heads=10)
            times = f"{ours['first']:.2f} s | {ours['seconds']:.2f} s | {theirs['seconds'] / ours['seconds']:.1f}×"
            scaling = f"{tenfold['seconds']:.2f} s | {tenfold['megabytes']:.0f} MB"
            print(f"| `{name}` | {label} | {times} | {scaling} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 4:
        print(json.dumps(measure(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
    else:
        main()
