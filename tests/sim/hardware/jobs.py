"""Turns a launch that the simulator could run into a job for runner.py, and runs jobs under NVIDIA's tools."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from attn_numba import gpu, toolchain
from attn_numba.device import CudaKernel, dim3
from attn_numba.kernels import numba_internals
from attn_numba.sim.ir.regions import UNWRITTEN

RUNNER = Path(__file__).with_name("runner.py")


def tool(name):
    """The path of one of the CUDA toolkit's programs."""
    folders = [os.environ.get("PATH", ""), str(Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin"))]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"{name} is not installed")


def job(kernel, grid, block, args, capability, shared_bytes=0, fetch=False, seconds=0):
    """`fetch` brings the arrays back. `seconds` is a time limit, for a kernel that may hang."""
    owners = []

    def fields(value):
        """Bytes and (buffer, offset) pairs, with C's padding; and their size and alignment."""
        if isinstance(value, np.ndarray):
            owner = value
            while isinstance(owner.base, np.ndarray):
                owner = owner.base
            if not any(owner is known for known in owners):
                owners.append(owner)
            number = next(i for i, known in enumerate(owners) if known is owner)
            return [(number, value.ctypes.data - owner.ctypes.data)], 8, 8
        if not isinstance(value, tuple):
            value = np.asarray(value)
            return [value.tobytes()], value.itemsize, value.itemsize
        parts, size, widest = [], 0, 1
        for inner, length, alignment in map(fields, value):
            parts += [bytes(-size % alignment), *inner]
            size, widest = size + -size % alignment + length, max(widest, alignment)
        return [*parts, bytes(-size % widest)], size + -size % widest, widest

    if isinstance(kernel, CudaKernel):
        cubin, symbol, values = toolchain.compile_cubin(kernel.source, capability), kernel.name, args
    else:
        types = numba_internals.argument_types(kernel, args)
        cubin, symbol = numba_internals.compile_cubin(kernel, types, capability)
        spread = [numba_internals.array_parameters(arg) if isinstance(arg, np.ndarray) else [arg] for arg in args]
        values = [value for group in spread for value in group]
    return {
        "cubin": cubin,
        "symbol": symbol,
        "grid": dim3("grid", grid),
        "block": dim3("block", block),
        "shared_bytes": int(shared_bytes),
        "parameters": [fields(value)[0] for value in values],
        "buffers": [(owner.nbytes, _contents(owner)) for owner in owners],
        "fetch": fetch,
        "seconds": seconds,
    }


def _contents(array):
    """Nothing for an array that nobody has written, so that it stays unwritten on the GPU."""
    data = array.tobytes(order="A")
    return None if data == UNWRITTEN.tobytes() * (len(data) // 2) else data


def run(jobs, *under):
    """The results of the jobs, up to the first that failed, and everything that was printed."""
    with tempfile.TemporaryDirectory() as folder:
        given, returned = Path(folder, "jobs"), Path(folder, "results")
        given.write_bytes(pickle.dumps(jobs))
        returned.touch()
        command = [*under, sys.executable, "-I", "-S", RUNNER, given, returned]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=180, check=False)
        results = []
        with returned.open("rb") as file:
            while file.peek(1):
                results.append(pickle.load(file))
    return results, done.stdout + done.stderr


def save(name, program, **measured):
    """Keep raw measurements in the folder that ATTN_MEASUREMENTS names, if it is set."""
    if folder := os.environ.get("ATTN_MEASUREMENTS"):
        version = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
        record = {"gpu": gpu.Gpu().description, "version": version.strip().splitlines()[-1], **measured}
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, f"{name}.json").write_text(json.dumps(record, indent=1))
