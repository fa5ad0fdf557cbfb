"""What a reader needs to know about where a run was made."""

import ctypes
import datetime
import platform
import statistics
import sys
from contextlib import suppress
from importlib import metadata
from typing import Any

from attn_numba import __version__
from attn_numba.bench.doubts import TENSOR_FLOPS_PER_CLOCK
from attn_numba.bench.measure.timer import Timer
from attn_numba.bench.measure.workload import torch
from attn_numba.gpu import Gpu, driver
from attn_numba.kernels.pause import pause
from attn_numba.toolchain.choice import find_compiler


def describe(device: Gpu, timer: Timer, command: str) -> dict[str, Any]:
    versions = {"attn-numba": __version__, "python": platform.python_version()}
    for package in ("numpy", "numba", "numba-cuda"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    if compiler := find_compiler():
        versions[type(compiler).__name__.lower()] = ".".join(map(str, compiler.version))
    if torch():
        versions |= {"torch": str(torch().__version__), "cudnn": str(torch().backends.cudnn.version())}
    cuda_version = driver.call("cuDriverGetVersion")
    return {
        "gpu": device.description,
        "capability": ".".join(map(str, device.capability)),
        "multiprocessors": device.multiprocessors,
        **_limits(device, timer),
        "driver": _driver_release(),
        "driver_cuda": f"{cuda_version // 1000}.{cuda_version % 1000 // 10}",
        "versions": versions,
        "date": datetime.date.today().isoformat(),
        "command": command,
    }


def _limits(device: Gpu, timer: Timer) -> dict[str, float | None]:
    """What no kernel can beat: the units at their highest clock, and the time of a kernel that does nothing."""
    per_clock = TENSOR_FLOPS_PER_CLOCK.get(device.capability)
    kilohertz, memory_kilohertz = device.attribute("CLOCK_RATE"), device.attribute("MEMORY_CLOCK_RATE")
    transfers_a_clock, bus_bytes = 2, device.attribute("GLOBAL_MEMORY_BUS_WIDTH") / 8
    return {
        "peak_tflops": per_clock and per_clock * device.multiprocessors * kilohertz / 1e9,
        "peak_gbps": transfers_a_clock * bus_bytes * memory_kilohertz / 1e6,
        "launch_ms": statistics.median(timer.burst(lambda: pause(device, 0), 10)),
    }


def _driver_release() -> str | None:
    """Such as 580.95.05. Only the management library knows it, and some containers leave that out."""
    try:
        nvml = ctypes.CDLL("nvml.dll" if sys.platform == "win32" else "libnvidia-ml.so.1")
    except OSError:
        return None
    if nvml.nvmlInit_v2():
        return None
    text = ctypes.create_string_buffer(80)
    failed = nvml.nvmlSystemGetDriverVersion(text, len(text))
    nvml.nvmlShutdown()
    return None if failed else text.value.decode()
