"""What a reader needs to know about where a run was made."""

import ctypes
import statistics
import sys
from typing import Any

from attn_numba.bench import provenance
from attn_numba.bench.measure.timer import Timer
from attn_numba.bench.measure.workload import torch
from attn_numba.cards import ARCHITECTURES, dotted
from attn_numba.gpu import Gpu, driver
from attn_numba.kernels.pause import pause
from attn_numba.toolchain.choice import find_compiler


def describe(device: Gpu, timer: Timer, command: str) -> dict[str, Any]:
    machine = provenance.describe(device.card, command)
    if compiler := find_compiler():
        machine["versions"][type(compiler).__name__.lower()] = dotted(compiler.version)
    if torch():
        machine["versions"] |= {"torch": str(torch().__version__), "cudnn": str(torch().backends.cudnn.version())}
    major, minor = divmod(driver.call("cuDriverGetVersion") // 10, 100)
    return machine | _limits(device, timer) | {"driver": _driver_release(), "driver_cuda": f"{major}.{minor}"}


def _limits(device: Gpu, timer: Timer) -> dict[str, float | None]:
    """What no kernel can beat: the units at their highest clock, and the time of a kernel that does nothing."""
    per_clock = ARCHITECTURES[device.capability].tensor_flops if device.capability in ARCHITECTURES else None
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
