"""Structured arrays, and `cuda.random`, whose states are one."""

import numpy as np
import pytest
from numba import cuda
from numba.cuda import random

from attn_numba import sim
from tests.sim.python.cells import kernel_of, launch, only_finding, run_cell

FIELDS = [("mass", "f8"), ("at", "f4", 2), ("inner", [("z", "c8"), ("tag", "i2")]), ("id", "i2")]
RANDOM = "from numba.cuda.random import *"
DRAWS = ["uniform_float32", "uniform_float64", "normal_float32", "normal_float64"]
THREADS, TURNS = 40, 5


@pytest.mark.parametrize("align", [True, False])
def test_fields_and_whole_records(align):
    body = """
        i = cuda.threadIdx.x
        tile = cuda.shared.array(4, bodies.dtype)
        tile[i] = bodies[i]
        cuda.syncthreads()
        mine, other = bodies[i], tile[3 - i]
        mine.mass += other["mass"]
        mine.at[1] = other[1][0]
        mine.inner.z = other.inner.z * 1j
        bodies.id[i] = other.inner.tag
    """
    bodies = np.zeros(4, np.dtype(FIELDS, align=align))
    bodies["mass"], bodies["at"][:, 0] = [1, 2, 4, 8], [5, 6, 7, 8]
    bodies["inner"]["z"], bodies["inner"]["tag"] = [1, 2, 3, 4], [9, 10, 11, 12]
    assert launch(body, bodies=bodies).ok
    assert bodies["mass"].tolist() == [9, 6, 6, 9]
    assert bodies["at"].tolist() == [[5, 8], [6, 7], [7, 6], [8, 5]]
    assert bodies["inner"]["z"].tolist() == [4j, 3j, 2j, 1j]
    assert bodies["id"].tolist() == [12, 11, 10, 9]


def test_threads_may_write_different_fields_of_one_record():
    body = "if cuda.threadIdx.x: bodies[0].mass = 1\nelse: bodies[0].id = 2"
    assert launch(body, block=2, bodies=np.zeros(1, np.dtype(FIELDS, align=True))).findings == []


def test_a_field_that_is_not_aligned_is_refused():
    finding = only_finding("pairs[0].b = 1", pairs=np.zeros(1, [("a", "i4"), ("b", "f8")]))
    assert finding.kind == "compile-error"
    assert "align=True" in finding.message


def seeded(count=THREADS):
    states = np.zeros(count, random.xoroshiro128p_dtype)
    states.view(np.uint64)[:] = np.random.default_rng(0).integers(2**64, size=2 * count, dtype=np.uint64)
    return states


def drawing():
    lines = [f"    out[{number}, turn, i] = xoroshiro128p_{name}(states, i)" for number, name in enumerate(DRAWS)]
    body = "\n".join(["i = cuda.grid(1)", f"for turn in range({TURNS}):", *lines])
    return kernel_of("states, out", body, run_cell(RANDOM)), seeded(), np.zeros((len(DRAWS), TURNS, THREADS))


def stream(s0, s1):
    """xoroshiro128+ in Python's integers, as fractions of 53 bits."""

    def rotated(x, k):
        return (x << k | x >> 64 - k) % 2**64

    while True:
        yield ((s0 + s1) % 2**64 >> 11) / 2**53
        s1 ^= s0
        s0, s1 = rotated(s0, 55) ^ s1 ^ (s1 << 14) % 2**64, rotated(s1, 36)


def test_random_numbers_are_xoroshiro128p():
    kernel, states, out = drawing()
    streams = [stream(*state) for state in states.tolist()]
    assert sim.launch(kernel, 2, THREADS // 2, states, out).findings == []
    u = np.array([[[next(each) for _ in range(6)] for _ in range(TURNS)] for each in streams]).T
    np.testing.assert_array_equal(out[:2], [np.float32(u[0]), u[1]])
    np.testing.assert_allclose(out[2:], np.sqrt(-2 * np.log(u[2::2])) * np.cos(2 * np.pi * u[3::2]), atol=1e-4)


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore:.*Grid size")
def test_random_numbers_are_the_gpus():
    kernel, states, out = drawing()
    on_device = cuda.to_device(states), cuda.to_device(out)
    kernel[2, THREADS // 2](*on_device)
    assert sim.launch(kernel, 2, THREADS // 2, states, out).ok
    their_states, theirs = (array.copy_to_host() for array in on_device)
    assert states.tobytes() == their_states.tobytes()
    np.testing.assert_array_equal(out[:2], theirs[:2])
    np.testing.assert_allclose(out[2:], theirs[2:], atol=1e-5)


@pytest.mark.parametrize(("index", "kind"), [("cuda.threadIdx.x + 1", "out-of-bounds"), ("0", "race")])
def test_a_fault_inside_cuda_random_is_at_the_line_that_calls_it(index, kind):
    finding = only_finding(f"pass\nx = xoroshiro128p_normal_float32(states, {index})", setup=RANDOM, states=seeded(4))
    assert (finding.kind, finding.line) == (kind, 4)
    assert finding.file.startswith("<cell")
