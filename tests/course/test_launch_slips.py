"""A beginner's slips in the first exercises are each told their own cause."""

import pytest

from attn_numba.course import EXERCISES
from tests.course.rewriting import edit, parts

INDEX = "cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x"
BLOCKS = "(out.size + THREADS - 1) // THREADS"
GUARD = "if i < out.size:"

SLIPS = {
    "threadIdx alone": (edit(INDEX, "cuda.threadIdx.x"), "The index is at fault", "starts again from 0"),
    "blockIdx alone": (edit(INDEX, "cuda.blockIdx.x"), "The index is at fault", "`threadIdx.x` that tells them apart"),
    "no blockDim": (edit("* cuda.blockDim.x ", ""), "The index is at fault", "just one element after"),
    "gridDim for blockDim": (edit("cuda.blockDim.x +", "cuda.gridDim.x +"), "The index is at fault", "`gridDim.x`"),
    "y for x": (edit(INDEX, INDEX.replace(".x", ".y")), "The index is at fault", "`threadIdx.x`"),
    "thread and block swapped": (edit(INDEX, "cuda.threadIdx.x * THREADS + cuda.blockIdx.x"), "index skips some"),
    "counting from 1": (edit(INDEX, f"{INDEX} + 1"), "which is enough", "index skips some"),
    "floor division": (edit(BLOCKS, "out.size // THREADS"), "round up"),
    "at least one block": (edit(BLOCKS, "max(1, out.size // THREADS)"), "too few", "round up"),
    "two blocks": (edit(BLOCKS, "2"), "2 blocks of 128 threads, which is too few"),
    "no guard": (edit(GUARD, "if True:"), "is a spare one"),
    "guard one too long": (edit(GUARD, "if i <= out.size:"), "is a spare one"),
    "guard one too short": (edit(GUARD, "if i < out.size - 1:"), "which is enough", "The guard stops one short"),
    "guard of one block": (edit(GUARD, "if i < min(out.size, THREADS):"), "which is enough", "guard"),
    "guard reversed": (edit(GUARD, "if i < 0:"), "got past its guard"),
}


@pytest.mark.parametrize("name", ["scaled_add", "differences", "outer_product"])
@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_told_its_cause(simulate, name, slip):
    answer, *words = SLIPS[slip]
    (finding,) = simulate(EXERCISES[name], answer(name)).findings
    assert all(some in finding.message for some in words), finding.message


def on_two_axes(unpack, launch):
    body = f"{unpack} = cuda.grid(2)\nif row < a.size and column < b.size:\n    out[row, column] = a[row] * b[column]"
    return parts(body, f"outer_product_kernel[{launch}](a, b, out)")("outer_product")


@pytest.mark.parametrize(
    ("unpack", "launch", "words"),
    [
        (
            "row, column",
            "(b.size // 8 + 1, a.size // 8 + 1), (8, 8)",
            "129 along y. It has 136 and 8. Are x and y swap",
        ),
        (
            "column, row",
            "(a.size // 8 + 1, b.size // 8 + 1), (8, 8)",
            "129 along x. It has 136 and 8. Are x and y swap",
        ),
        ("row, column", "out.size // 128 + 1, 128", "The launch has just one axis"),
    ],
)
def test_an_axis_with_too_few_threads_is_named(simulate, unpack, launch, words):
    (finding,) = simulate(EXERCISES["outer_product"], on_two_axes(unpack, launch)).findings
    assert words in finding.message


def test_a_guard_that_stops_after_one_row_is_not_taken_for_a_short_axis(simulate):
    (finding,) = simulate(EXERCISES["outer_product"], edit(GUARD, "if i < a.size:")("outer_product")).findings
    assert "Either the guard turns away" in finding.message


@pytest.mark.parametrize(
    ("answer", "words"),
    [(edit("[blocks, THREADS]", "[THREADS, blocks]"), "swapped"), (edit(BLOCKS, "out.size"), "for only 129 elements")],
)
def test_a_wasteful_launch_passes_with_advice(simulate, answer, words):
    test_run = simulate(EXERCISES["scaled_add"], answer("scaled_add"))
    (advice,) = test_run.advice
    assert test_run.findings == [] and words in advice.message


def test_a_typo_is_not_taken_for_a_launch_of_no_blocks(simulate):
    (finding,) = simulate(EXERCISES["scaled_add"], edit("= scale * x[i]", "= sacle * x[i]")("scaled_add")).findings
    assert finding.kind == "compile-error" and "blocks" not in finding.message


def test_a_stray_read_by_a_thread_that_has_an_element_is_not_blamed_on_the_guard(simulate):
    (finding,) = simulate(EXERCISES["scaled_add"], edit("* x[i] +", "* x[i + 1] +")("scaled_add")).findings
    assert finding.kind == "out-of-bounds" and "guard" not in finding.message


def test_a_loop_that_stops_short_is_not_blamed_on_the_grid_alone(simulate):
    answer = edit("range(n_keys):\n        out", "range(n_keys - 1):\n        out")("row_softmax")
    (finding,) = simulate(EXERCISES["row_softmax"], answer).findings
    assert "a loop may stop short" in finding.message
