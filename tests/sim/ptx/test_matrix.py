import numpy as np
import pytest
from numba import cuda, float32, uint16

from attn_numba import sim
from attn_numba.kernels import ptx
from attn_numba.kernels.ptx.instruction import U32, instruction
from attn_numba.sim.ir import floats
from tests.sim.ptx.cuda_kernels import kernel, marked

PITCH = 48


def small_integers(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32)


def in_memory(matrix, layout, kind):
    memory = np.full((PITCH, PITCH), np.nan, np.float32)
    lines = matrix if layout == "row" else matrix.T
    memory[: lines.shape[0], : lines.shape[1]] = lines
    return floats.to_bfloat16(memory) if "bfloat16" in kind else memory.astype({"half": "f2", "float": "f4"}[kind])


@pytest.mark.nvcc
@pytest.mark.parametrize("c_layout", ["row", "col"])
@pytest.mark.parametrize(
    "form",
    [
        (16, 16, "half", "row", "row", "float"),
        (16, 16, "half", "col", "col", "half"),
        (32, 8, "half", "row", "col", "float"),
        (32, 8, "half", "col", "row", "half"),
        (8, 32, "half", "col", "row", "float"),
        (8, 32, "half", "row", "col", "float"),
        (16, 16, "nv_bfloat16", "row", "col", "float"),
    ],
)
def test_wmma_multiplies_in_every_shape_and_layout(form, c_layout):
    m, n, factor, a_layout, b_layout, total = form
    a, b, c = small_integers(m, 16), small_integers(16, n)[::-1], small_integers(m, n).T.reshape(m, n)
    arrays = in_memory(a, a_layout, factor), in_memory(b, b_layout, factor), in_memory(c, c_layout, total)
    name = "_".join(map(str, ("product", *form)))
    report = sim.launch(kernel(name), 1, 32, *arrays, PITCH, PITCH, PITCH, c_layout == "row")

    assert report.ok
    np.testing.assert_array_equal(arrays[2], in_memory(a @ b + c, c_layout, total))
    assert report.counters_by_line[marked("multiplies")].tensor_core_ops == 1


@pytest.mark.nvcc
@pytest.mark.parametrize(
    ("start", "stride", "threads", "kind", "words"),
    [
        (8, 16, 32, "misaligned", "multiple of 32 bytes"),
        (0, 20, 32, "misaligned", "stride of 20"),
        (272, 16, 32, "out-of-bounds", "past the end"),
        (0, 16, 16, "inactive-lane", "only 16 running lanes"),
    ],
)
def test_a_wmma_load_that_breaks_the_rules(start, stride, threads, kind, words):
    a, b, c = np.zeros(512, "f2")[start:], np.zeros(256, "f2"), np.zeros(256, "f4")
    report = sim.launch(kernel("product_16_16_half_row_row_float"), 1, threads, a, b, c, stride, 16, 16, True)

    assert [(finding.kind, finding.file, finding.line) for finding in report.findings] == [(kind, *marked("loads a"))]
    assert words in report.findings[0].message


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("zeroed", [True, False])
def test_ldmatrix_and_mma_hold_matrices_as_the_manual_lays_them_out(dtype, zeroed):
    mma = ptx.mma(dtype)

    @cuda.jit
    def multiply(a, b, out):
        tiles, total = cuda.shared.array((2, 16, 16), uint16, alignment=16), cuda.local.array(4, float32)
        lane = cuda.laneid
        for j in range(16):
            tiles[lane // 16, lane % 16, j] = a[lane, j] if lane < 16 else b[lane - 16, j]
        cuda.syncwarp()
        mine = ptx.shared_address(tiles) + lane % 16 * 32 + lane // 16 * 16
        right = ptx.ldmatrix_transposed(mine + 512)
        for e in range(4 if zeroed else 3):
            total[e] = 0
        mma(total, ptx.ldmatrix(mine), (right[0], right[1]))
        for e in range(4):
            out[lane // 4 + e // 2 * 8, lane % 4 * 2 + e % 2] = total[e]

    a, b, out = *small_integers(2, 16, 16), np.zeros((16, 8), np.float32)
    bits = [floats.to_bfloat16(x) if dtype == "bfloat16" else x.astype("f2").view("u2") for x in (a, b)]
    report = sim.launch(multiply, 1, 32, *bits, out)

    assert [finding.kind for finding in report.findings] == ([] if zeroed else ["uninitialised-read"])
    assert np.array_equal(out, a @ b[:, :8]) == zeroed


@instruction("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [$row], $pairs;")
def stmatrix_transposed(row: U32, pairs: tuple[U32, U32]) -> None: ...


def test_stmatrix_writes_each_square_transposed():
    @cuda.jit
    def write(pairs, out):
        tile, lane = cuda.shared.array((16, 8), uint16, alignment=16), cuda.laneid
        stmatrix_transposed(ptx.shared_address(tile) + lane * 16, (pairs[0, lane], pairs[1, lane]))
        cuda.syncwarp()
        for j in range(lane % 2, 8, 2):
            out[lane // 2, j] = tile[lane // 2, j]

    squares, out = np.arange(128, dtype=np.uint16).reshape(2, 8, 8), np.zeros((16, 8), np.uint16)

    assert sim.launch(write, 1, 32, squares.reshape(2, -1).view(np.uint32), out).ok
    assert np.array_equal(out.reshape(2, 8, 8), squares.swapaxes(1, 2))
