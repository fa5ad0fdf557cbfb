"""How fast the copies that fit an array to a rung are: `python -m benchmarks.copies`, with a GPU and PyTorch.

Each is checked, and timed beside PyTorch's plain copy. The speeds count the bytes that must be read and written.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from attn_numba.device import address
from attn_numba.gpu import Gpu
from attn_numba.gpu.view import View
from attn_numba.kernels.repack import repack

BATCH, HEADS, LENGTH = 8, 32, 4096  # 256 MiB of float16 at dim 128
REPEATS = 10


def cases() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Targets and sources. These arrays only describe layouts, and their memory is never touched."""

    def rows(dim: int, dtype: Any = np.float16) -> np.ndarray:
        return np.empty((BATCH, HEADS, LENGTH, dim), dtype)[:]

    def columns(dim: int, dtype: Any = np.float16) -> np.ndarray:
        return np.empty((BATCH, HEADS, dim, LENGTH), dtype).mT

    def short(dim: int) -> np.ndarray:
        return rows(dim).reshape(-1, HEADS, 4, dim)

    return {
        "the same layout": (rows(128), rows(128)),
        "negated": (rows(128), rows(128)),
        **{f"dim {a} to {b}": (rows(b), rows(a)) for a, b in ((80, 128), (20, 24), (33, 40), (100, 104))},
        **{f"dim {a} to {b}": (rows(b), rows(a)) for a, b in ((128, 80), (24, 20), (40, 33), (104, 100))},
        "a misaligned start": (rows(128), rows(136)[..., 1:129]),
        "rows in reverse": (rows(128), rows(128)[:, :, ::-1]),
        "columns in reverse": (rows(128), rows(128)[..., ::-1]),
        "a broadcast column": (rows(128), np.broadcast_to(rows(1), rows(128).shape)),
        "length before heads": (rows(128), rows(80).reshape(BATCH, LENGTH, HEADS, 80).swapaxes(1, 2)),
        "heads of 4 rows": (short(128), short(80).reshape(-1, 4, HEADS, 80).swapaxes(1, 2)),
        "a transposed source": (rows(128), columns(128)),
        "a transposed target": (columns(128), rows(128)),
        "float32, dim 40 to 64": (rows(64, np.float32), rows(40, np.float32)),
        "float32, transposed": (rows(64, np.float32), columns(64, np.float32)),
    }


def on_gpu(layout: np.ndarray) -> tuple[View, Callable[[], torch.Tensor]]:
    """Random bits laid out in this way, and a function that gathers them as they then are."""
    base: Any = layout.base
    memory = torch.randint(1, 2**15, (base.size,), dtype=getattr(torch, f"int{8 * base.itemsize}"), device="cuda")
    start = address(layout) - address(base)

    def gathered() -> torch.Tensor:
        index = torch.tensor(start // base.itemsize, device="cuda")
        for size, stride in zip(layout.shape, layout.strides, strict=True):
            index = index[..., None] + torch.arange(size, device="cuda") * (stride // base.itemsize)
        return memory[index]

    return View(memory.data_ptr() + start, layout.shape, layout.strides, layout.dtype, memory), gathered


def seconds(call: Callable[[], Any]) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    call()
    start.record()
    for _ in range(REPEATS):
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / REPEATS


def main() -> None:
    a, b = torch.zeros((2, BATCH, HEADS, LENGTH, 128), dtype=torch.float16, device="cuda")
    plain, device = 2 * a.nbytes / seconds(partial(a.copy_, b)), Gpu()
    print(f"{device.description}: a plain copy runs at {plain / 1e9:,.0f} GB/s")
    for name, (target, source) in cases().items():
        (to, written), (origin, read), device.launches = on_gpu(target), on_gpu(source), []
        repack(device, to, origin, negates=name == "negated")
        shared, found = min(target.shape[3], source.shape[3]), written()
        expected = read()[..., :shared] ^ (-(2**15) if name == "negated" else 0)
        if not torch.equal(found[..., :shared], expected) or found[..., shared:].any():
            raise SystemExit(f"{name}: the copy is wrong")
        moved = target.nbytes + min(source[..., :shared].nbytes, origin.owner.nbytes)
        speed = moved / seconds(partial(device.launches[0].start, device.stream))
        print(f"{name:24}{speed / 1e9:7,.0f} GB/s {speed / plain:5.0%}", flush=True)


if __name__ == "__main__":
    main()
