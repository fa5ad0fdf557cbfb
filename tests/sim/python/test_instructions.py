"""PTX wrappers in each of their operand forms."""

import textwrap

import numpy as np
import pytest

from tests.sim.python.cells import only_finding, outputs

SETUP = textwrap.dedent("""
    from attn_numba.kernels.ptx.instruction import U32, U64, Address, Words, instruction

    @instruction("sub.u32 $result, $a, $b;", pure=True)
    def subtract(a: U32, b: U32) -> U32: ...
    @instruction("mov.b64 $result, $halves;", pure=True)
    def join(halves: tuple[U32, U32]) -> U64: ...
    @instruction("mov.b64 $result, $whole;", pure=True)
    def split(whole: U64) -> tuple[U32, U32]: ...
    @instruction("ld.global.v2.u32 $target, [$source];", target=2)
    def load_pair(target: Words, source: Address) -> None: ...
    @instruction("nonsense.u32 $result, $a;")
    def nonsense(a: U32) -> U32: ...
""")


def test_scalars_are_cast():
    assert outputs("out[i] = subtract(b=1.5, a=i)", 2, setup=SETUP) == [2**32 - 1, 0]


def test_tuples_go_in_and_come_out():
    assert outputs("low, high = split(join((i, 5)))\nout[i] = 10 * high + low", 2, setup=SETUP) == [50, 51]


def test_a_row_of_a_local_array_and_an_address():
    body = "c = cuda.local.array((3, 2), uint32)\nload_pair(c[1], words[i])\nout[i] = 10 * c[1, 0] + c[1, 1]"
    assert outputs(body, 2, setup=SETUP, words=np.uint32([[1, 2], [3, 4]])) == [12, 34]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("join((1, 2, 3))", "compile-error"),
        ("subtract(1)", "compile-error"),
        ("load_pair(cuda.local.array(2, float32), words)", "compile-error"),
        ("load_pair(cuda.local.array(2, uint32), 0)", "compile-error"),
        ("nonsense(1)", "unsupported"),
    ],
)
def test_misuse(body, kind):
    finding = only_finding(body, setup=SETUP, words=np.zeros(2, np.uint32))
    assert (finding.kind, finding.line) == (kind, 3)
