"""The exercises of lesson 00_start."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Case, Lesson, Mistake, kernel_case, normal
from attn_numba.course.lessons.common import scale_forgotten
from attn_numba.course.lessons.demands import a_thread_for_each_element

lesson = Lesson("00_start")


@lesson.exercise(
    "drill",
    "A first kernel, and its launch",
    lines=4,
    hints=[
        "The lesson's `square` kernel has the same shape: find a number, test it, and compute one element.",
        "Before this thread come `blockIdx.x` whole blocks of `blockDim.x` threads. The last block has threads to "
        "spare, and they must do nothing.",
        "Set `i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x`, and compute out[i] under `if i < out.size:`. "
        "On the host, round up: `(out.size + THREADS - 1) // THREADS`.",
    ],
)
def scaled_add(rng: Generator) -> Iterator[Case]:
    for n, scale in [(128, 2.0), (1, 0.5), (127, -1.5), (129, 0.37), (1100, 3.0)]:
        case = kernel_case(
            f"length {n}, scale {scale}",
            lambda x, y, s=scale: s * x + y,
            {"x": normal(rng, n), "y": normal(rng, n)},
            mistakes=[scale_forgotten(lambda x, y: x + y)],
            scale=np.float32(scale),
        )
        yield a_thread_for_each_element(case)


@lesson.exercise(
    "bug-hunt",
    "Too many threads, and too few",
    lines=2,
    hints=[
        "128 elements are exactly one block. What is different about 200?",
        "Count the threads that are launched for 200 elements. Then ask which elements the last thread that passes the "
        "`if` reads and writes.",
        "The number of blocks has to be rounded up, and the `if` has to compare with `out.size`: x is one longer.",
    ],
)
def differences(rng: Generator) -> Iterator[Case]:
    backwards = Mistake("sign-flipped", "The signs are flipped: subtract x[i] from x[i + 1].", lambda x: -np.diff(x))
    for n in [128, 200, 1, 127, 129, 512, 1100]:
        case = kernel_case(f"{n + 1} in x, {n} in out", np.diff, {"x": normal(rng, n + 1)}, mistakes=[backwards])
        yield a_thread_for_each_element(case)


@lesson.exercise(
    "build",
    "A thread for each element of a matrix",
    lines=7,
    hints=[
        "Start as in scaled_add, with one thread for each of the `out.size` elements.",
        "In a matrix of 5 columns, element number 13 is in row 2 and column 3. Which two operations give 2 and 3?",
        "Under `if i < out.size:`, take `row = i // b.size` and `column = i % b.size`. Launch with "
        "`outer_product_kernel[blocks, THREADS](a, b, out)`, where blocks is rounded up.",
    ],
)
def outer_product(rng: Generator) -> Iterator[Case]:
    swapped = Mistake("transposed", "The result is transposed: a goes with the row.", lambda a, b: np.outer(b, a))
    for rows, columns in [(4, 4), (3, 5), (5, 3), (1, 1), (1, 129), (127, 1), (19, 23), (37, 53)]:
        inputs = {"a": normal(rng, rows), "b": normal(rng, columns)}
        case = kernel_case(f"{rows} in a, {columns} in b", np.outer, inputs, mistakes=[swapped])
        yield a_thread_for_each_element(case)
