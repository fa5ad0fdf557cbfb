import _thread
import re
import signal
import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest
from numba import cuda, float32

from attn_numba import sim
from attn_numba.sim.device import KernelFault, LaunchTooBig, Simulator
from attn_numba.sim.runtime import machine, watchdog


@cuda.jit
def count_up(out, turns):
    i = cuda.grid(1) % out.size
    n = 0
    while n < turns:
        n += 1
    if cuda.grid(1) < out.size:
        out[i] += n


@cuda.jit
def shift(source, target):
    target[cuda.grid(1)] = source[cuda.grid(1)]


@cuda.jit
def big_tile(out):
    tile = cuda.shared.array(13_000, float32)
    tile[0] = 1
    out[0] = tile[0]


@pytest.mark.parametrize(
    ("grid", "block", "options", "words"),
    [
        (1, 1025, {}, "1025 threads"),
        (1, (1, 1, 65), {}, "along z is 65"),
        ((1, 65536), 1, {}, "along y is 65,536"),
        (0, 32, {}, "along x is 0"),
        (1, 32, {"shared_bytes": 65 * 1024, "gpu": "T4"}, "T4 has 65,536"),
        (1, 32, {"shared_bytes": 100 * 1024, "gpu": "rtx4090"}, "101,376"),
    ],
)
def test_a_launch_past_the_cards_limits_does_not_run(grid, block, options, words):
    out = np.zeros(32)
    report = sim.launch(count_up, grid, block, out, 1, **options)

    assert [finding.kind for finding in report.findings] == ["launch-limit"]
    assert words in report.findings[0].message
    assert not out.any()


def test_static_shared_memory_ends_at_48_kib_on_every_card():
    assert "dynamic" in sim.launch(big_tile, 1, 1, np.zeros(1)).findings[0].message
    assert sim.launch(count_up, 1, 32, np.zeros(32), 1, shared_bytes=227 * 1024).ok


@pytest.mark.parametrize(
    ("grid", "options", "error", "words"),
    [
        (2.0, {}, TypeError, "grid must be an integer"),
        ((1, 1, 1, 1), {}, ValueError, "1 to 3 dimensions"),
        (1, {"gpu": "Voodoo"}, ValueError, "choose from T4"),
        (1, {"shared_bytes": -1}, ValueError, "shared_bytes"),
        (1, {"shared_bytes": 1.5}, TypeError, "shared_bytes"),
        (1, {"record": "12"}, TypeError, "record"),
    ],
)
def test_a_wrong_call_names_its_argument(grid, options, error, words):
    with pytest.raises(error, match=words):
        sim.launch(count_up, grid, 32, np.zeros(32), 1, **options)


def test_overlapping_arguments_are_one_memory():
    data = np.arange(65.0)

    assert sim.launch(shift, 1, 32, data[0:64:2], data[1:64:2]).ok
    assert data[:4].tolist() == [0, 0, 2, 2]
    assert [finding.kind for finding in sim.launch(shift, 1, 64, data[1:], data[:-1]).findings] == ["race"]


def test_an_array_that_is_read_and_then_written_is_updated_once():
    out = np.ones(40_000)

    assert sim.launch(count_up, 157, 256, out, 2).ok
    assert (out == 3).all()


def test_a_named_tuple_keeps_its_names():
    class Pair(NamedTuple):
        values: np.ndarray
        index: np.int32

    @cuda.jit
    def kernel(pair):
        pair.values[pair.index] = 1

    assert "pair.values[3]" in sim.launch(kernel, 1, 1, Pair(np.zeros(3), np.int32(3))).findings[0].message


def test_without_checks_there_are_no_races_or_counters_but_still_bounds():
    data = np.arange(65.0)
    report = sim.launch(shift, 1, 64, data[1:], data[:-1], checks=False)

    assert report.ok
    assert report.counters == sim.Counters()
    assert sim.launch(shift, 1, 66, data, data.copy(), checks=False).findings[0].kind == "out-of-bounds"


def test_a_recorded_line_says_which_thread_touched_which_bytes():
    line = shift.py_func.__code__.co_firstlineno + 2
    report = sim.launch(shift, 2, 4, np.zeros(16, np.float32)[::2], np.zeros(8, np.float32), record=line)

    read, write = report.accesses
    assert (read.array, read.action, read.threads, read.offsets) == ("source", "read", (0, 1, 2, 3), (0, 8, 16, 24))
    assert (write.array, write.action, write.width, write.offsets) == ("target", "write", 4, (0, 4, 8, 12))


def test_a_launch_too_big_is_refused_untouched_with_a_size_that_works(monkeypatch):
    monkeypatch.setattr(watchdog, "WORK_LIMIT", 100_000)
    out = np.zeros(64)
    report = sim.launch(count_up, 10**9, 256, out, 50)

    assert report.refused
    assert not out.any()
    fitting = int(re.search(r"Up to ([\d,]+) blocks", report.findings[0].message)[1].replace(",", ""))
    assert sim.launch(count_up, fitting, 256, out, 50).finished
    with pytest.raises(LaunchTooBig, match="too big"):
        Simulator().launch(count_up, 2 * fitting, 256, out, 50)


def test_one_block_too_long_is_stopped_with_a_number_of_turns_that_works(monkeypatch):
    monkeypatch.setattr(machine, "STEP_LIMIT", 10_000)
    (finding,) = sim.launch(count_up, 1, 32, np.zeros(32), 10**12).findings

    assert finding.kind == "step-limit"
    fitting = int(re.search(r"under ([\d,]+) turns", finding.message)[1].replace(",", ""))
    assert sim.launch(count_up, 1, 32, np.zeros(32), fitting).ok


def test_ctrl_c_stops_a_launch(monkeypatch):
    monkeypatch.setattr(watchdog.Watchdog, "watch", lambda *_: _thread.interrupt_main())
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        with pytest.raises(KeyboardInterrupt):
            sim.launch(count_up, 1, 32, np.zeros(32), 10**12)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_memory_does_not_grow_with_the_grid():
    def peak(blocks):
        tracemalloc.start()
        assert sim.launch(count_up, blocks, 256, np.zeros(32), 3).ok
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(640) < 2 * peak(64)


def test_the_device_raises_on_a_finding_and_keeps_every_report():
    device = Simulator(checks=True)
    fresh, filled = device.empty((32,), np.float32), device.to_device(np.ones(32, np.float32))

    with pytest.raises(KernelFault, match=r"source\[0\], which nobody has written"):
        device.launch(shift, 1, 32, fresh, filled.copy())
    device.launch(shift, 1, 32, filled, fresh)
    device.launch(shift, 1, 32, fresh, filled)
    assert [report.ok for report in device.reports] == [False, True, True]
