"""v3 to v6, in CUDA C++. Each file states its own launch geometry; this module turns that into a launch."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from attn_numba import toolchain
from attn_numba.device import Array, CudaKernel, Device
from attn_numba.problem import Problem, Tensors

FOLDER = Path(__file__).parent
DIMS = (32, 64, 128)
SOURCES = {path.name.partition("_")[0]: path for path in sorted(FOLDER.glob("v[0-9]*.cu"))}


class _Tensor(NamedTuple):
    data: Array
    batch_stride: np.int64
    head_stride: np.int64
    row_stride: np.int64


class _KernelArgument(NamedTuple):
    """The kernels' one argument. This and _Tensor mirror Problem and Tensor in attention.cuh."""

    q: _Tensor
    k: _Tensor
    v: _Tensor
    out: _Tensor
    heads: np.int32
    kv_heads: np.int32
    n_q: np.int32
    n_k: np.int32
    scale: np.float32
    causal: np.int32


def exported_name(source: Path) -> str:
    """The name that a file gives to EXPORT_ATTENTION."""
    found = re.search(r"\b(\w+)_64_geometry\b", toolchain.compile_ptx(source))
    if not found:
        raise ValueError(
            f"{source} exports no attention kernel: end it with EXPORT_ATTENTION(a_name), "
            f"as {SOURCES['v6'].name} in {FOLDER} does"
        )
    return found[1]


def kernel_for(source: Path, name: str, dim: int) -> CudaKernel:
    """The rungs share one library, and anyone else's file gets its own."""
    sources = SOURCES.values() if source in SOURCES.values() else [source]
    return CudaKernel(source, f"{name}_{dim}", library=(FOLDER / "library.cu", *sources))


def launch(source: Path, name: str, device: Device, problem: Problem, tensors: Tensors) -> None:
    kernel = kernel_for(source, name, problem.dim)
    rows, threads, shared_bytes = device.geometry(kernel)
    sizes = map(np.int32, (problem.heads, problem.kv_heads, problem.n_q, problem.n_k))
    fields = *map(_tensor, tensors.qkvo), *sizes, np.float32(problem.scale), np.int32(problem.causal)
    device.launch(kernel, problem.blocks(rows), threads, _KernelArgument._make(fields), shared_bytes=shared_bytes)


def _tensor(array: Array) -> _Tensor:
    return _Tensor(array, *(np.int64(stride // array.dtype.itemsize) for stride in array.strides[:3]))
