"""The exercises of lesson 05_v3_tensor_cores."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from attn_numba.course.authoring import Case, Launch, Lesson, Mistake, kernel_case, normal
from attn_numba.course.lessons.common import on_tensor_cores, product, scale_forgotten
from attn_numba.course.lessons.demands import no_scalar_product, side_by_side

lesson = Lesson("05_v3_tensor_cores")


@lesson.exercise(
    "drill",
    "Index a matrix as C++ does",
    lines=1,
    hints=[
        "Draw a matrix of 2 rows and 3 columns with a stride of 4, and write each element's index in it.",
        "An element's index is its row times the distance between rows, plus its column. In out, the row and the "
        "column have changed places, and a row has `rows` elements.",
        "Read `x[row * stride + column]`, and write it to `out[column * rows + row]`.",
    ],
)
def flat_transpose(rng: Generator) -> Iterator[Case]:
    def case(rows: int, columns: int, stride: int) -> Case:
        def matrix(x: np.ndarray, step: int = stride) -> np.ndarray:
            return x[step * np.arange(rows)[:, None] + np.arange(columns)]

        ignored = "The rows of x were taken to be `columns` apart. They are `stride` apart."
        mistakes = [
            Mistake("not-transposed", "This is the matrix itself, not its transpose.", lambda x: matrix(x).ravel()),
            Mistake("wrong-stride", ignored, lambda x: matrix(x, columns).T.ravel()),
        ]
        return kernel_case(
            f"rows = {rows}, columns = {columns}, stride = {stride}",
            lambda x: matrix(x).T.ravel(),
            {"x": normal(rng, (rows - 1) * stride + columns)},
            mistakes=mistakes,
            budgets=[side_by_side(rows * columns, "element")] * (rows == 13),
            rows=rows,
            columns=columns,
            stride=stride,
        )

    for sizes in [(3, 3, 3), (2, 3, 3), (2, 3, 4), (1, 1, 1), (13, 5, 16)]:
        yield case(*sizes)


@lesson.exercise(
    "bug-hunt",
    "Layouts, strides and accumulators",
    lines=4,
    suffix=".cu",
    hints=[
        "The first case is a single tile, so the loop and the strides cannot be to blame for it. What can?",
        "Is V wanted transposed? What is in `sum` when the second turn begins? How far apart are the rows of p?",
        "`v_part` is `row_major`, `fill_fragment` goes before the loop, and the stride of p is `n_k`.",
    ],
)
def value_tile(rng: Generator) -> Iterator[Case]:
    def packed(p: np.ndarray, v: np.ndarray) -> np.ndarray:
        """With a stride of 16, for a single row of tiles."""
        return np.hstack([p.ravel()[key : key + 256].reshape(16, 16) for key in range(0, len(v), 16)])

    stride = "The rows of a tile of p were taken to be 16 elements apart. They are a whole row of p apart."
    cleared = "Only the last 16 keys are in the result: the sum starts again on each turn of the loop."
    mistakes = [
        Mistake("transposed", "This is p times the transpose of v.", lambda p, v: p @ v.T),
        Mistake("sum-cleared", cleared, lambda p, v: p[:, -16:] @ v[-16:]),
        Mistake("sum-cleared", cleared, lambda p, v: packed(p, v)[:, -16:] @ v[-16:]),
        Mistake("wrong-stride", stride, lambda p, v: packed(p, v) @ v),
    ]
    for n_q, n_k, dim in [(16, 16, 16), (16, 32, 16), (32, 16, 48), (48, 64, 32)]:
        yield kernel_case(
            f"n_q = {n_q}, n_k = {n_k}, dim = {dim}",
            product,
            {"p": normal(rng, n_q, n_k, dtype=np.float16), "v": normal(rng, n_k, dim, dtype=np.float16)},
            Launch((dim // 16, n_q // 16), 32),
            mistakes=mistakes,
            budgets=[on_tensor_cores(), no_scalar_product(n_q * n_k * dim)] * (n_q == 48),
            n_k=n_k,
            dim=dim,
        )


@lesson.exercise(
    "build",
    "A product on the tensor cores",
    lines=9,
    suffix=".cu",
    hints=[
        "value_tile has the same outline: clear the accumulator, load and multiply in a loop, and store.",
        "At depth d, the two tiles begin at row `first_query` of q and row `first_key` of k, both in column d. Both "
        "have the stride `dim`. The rows of out are `n_k` apart.",
        "Load from `q + first_query * dim + d` and `k + first_key * dim + d`. After the loop, multiply each "
        "`scores.x[i]` by scale, and store at `out + first_query * n_k + first_key`.",
    ],
)
def score_tile(rng: Generator) -> Iterator[Case]:
    def in_half(x: np.ndarray, scale: float) -> np.ndarray:
        return (x * scale).astype(np.float16).astype(np.float32)

    early = "q or k was scaled before the product, and rounded to half precision again. Scale `scores`, which is float."
    for n_q, n_k, dim, scale in [(16, 16, 16, 1.0), (16, 16, 32, 0.25), (32, 48, 64, 0.37), (48, 32, 128, 2.0)]:
        untransposed = "This is q times k, not q times its transpose. Read k as col_major."
        shallow = "Only the first 16 columns are in the result. Loop along dim."
        yield kernel_case(
            f"n_q = {n_q}, n_k = {n_k}, dim = {dim}, scale = {scale}",
            lambda q, k, s=scale: s * product(q, k.T),
            {"q": normal(rng, n_q, dim, dtype=np.float16), "k": normal(rng, n_k, dim, dtype=np.float16)},
            Launch((n_k // 16, n_q // 16), 32),
            mistakes=[
                scale_forgotten(lambda q, k: q @ k.T),
                Mistake("not-transposed", untransposed, lambda q, k, s=scale: s * q @ k),
                Mistake("tail-dropped", shallow, lambda q, k, s=scale: s * q[:, :16] @ k[:, :16].T),
                *(
                    Mistake("scaled-in-half", early, formula)
                    for s in (scale, float(np.float16(scale)))
                    for formula in (lambda q, k, s=s: in_half(q, s) @ k.T, lambda q, k, s=s: q @ in_half(k, s).T)
                ),
            ],
            budgets=[on_tensor_cores(), no_scalar_product(n_q * n_k * dim)] * (n_q == 48),
            n_k=n_k,
            dim=dim,
            scale=np.float32(scale),
        )
