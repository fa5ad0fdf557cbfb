import numpy as np
import pytest
from numba import cuda, float32

from attn_numba import sim
from attn_numba.kernels import ptx
from attn_numba.kernels.ptx.instruction import F32, S32, U32, Address, Floats, instruction


def test_operands_are_cast_and_a_loop_may_run_inside_the_text():
    @instruction("""{
        .reg .pred more; .reg .s32 left;
        mov.s32 left, $n; mov.f32 $result, 0f3F800000;
        again: mul.f32 $result, $result, $x; sub.s32 left, left, 1; setp.gt.s32 more, left, 0; @more bra again;
    }""")
    def power(x: F32, n: S32) -> F32: ...

    @cuda.jit
    def kernel(out):
        t = cuda.threadIdx.x
        out[t] = power(2, t + 1) + power(0.5, 1)

    out = np.zeros(5, np.float32)

    assert sim.launch(kernel, 1, 5, out).ok
    assert out.tolist() == [2.5, 4.5, 8.5, 16.5, 32.5]


def test_half2_arithmetic_rounds_once_to_float16():
    @cuda.jit
    def kernel(a, b, c, out):
        t = cuda.threadIdx.x
        pair = ptx.half2_fma(a[t], b[t], c[t])
        out[t, 0], out[t, 1] = ptx.half2_low(pair), ptx.half2_high(pair)

    a, b, c = np.random.default_rng(0).standard_normal((3, 32, 2)).astype(np.float16)
    out = np.zeros((32, 2), np.float32)

    assert sim.launch(kernel, 1, 32, *(x.view(np.uint32)[:, 0] for x in (a, b, c)), out).ok
    assert np.array_equal(out, (a.astype(np.float64) * b + c).astype(np.float16))


def test_one_lane_of_each_warp_is_elected():
    @instruction("{ .reg .pred chosen; elect.sync _|chosen, 0xffffffff; selp.u32 $result, 1, 0, chosen; }")
    def elect() -> U32: ...

    @cuda.jit
    def kernel(out):
        out[cuda.threadIdx.x] = elect()

    out = np.zeros(64, np.uint32)

    assert sim.launch(kernel, 1, 64, out).ok
    assert np.flatnonzero(out).tolist() == [0, 32]


@pytest.mark.parametrize(
    "text",
    ["frobnicate.b32 $result, $x;", "add.sat.s32 $result, $x, $x;", "add.s32 $result, $x;", "mov.b32 $result, $x"],
)
def test_an_instruction_or_a_modifier_that_is_not_modelled_is_never_guessed_at(text):
    @instruction(text)
    def unknown(x: S32) -> S32: ...

    @cuda.jit
    def kernel(out):
        out[0] = unknown(1)

    (finding,) = sim.launch(kernel, 1, 1, np.zeros(1)).findings

    assert (finding.kind, finding.line) == ("unsupported", kernel.py_func.__code__.co_firstlineno + 2)


@pytest.mark.parametrize("length", [1, 2])
def test_an_array_operand_changes_in_place_for_the_threads_that_call(length):
    @instruction("ld.global.v2.f32 $pair, [$source];", pair=2)
    def load_pair(pair: Floats, source: Address) -> None: ...

    @cuda.jit
    def kernel(source, out):
        t, pairs = cuda.threadIdx.x, cuda.local.array((2, length), float32)
        pairs[0, 0] = pairs[1, 0] = -1
        if t:
            load_pair(pairs[t % 2], source)
        out[t, 0], out[t, 1] = pairs[0, 0], pairs[1, 0]

    out = np.zeros((3, 2), np.float32)
    report = sim.launch(kernel, 1, 3, np.array([5, 6], np.float32), out)

    if length == 2:
        assert report.ok
        assert out.tolist() == [[-1, -1], [-1, 5], [5, -1]]
    else:
        assert report.findings[0].kind == "out-of-bounds"
