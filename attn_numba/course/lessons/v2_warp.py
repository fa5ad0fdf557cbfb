"""The exercises of lesson 04_v2_warp."""

from collections.abc import Iterator

from numpy.random import Generator

from attn_numba.course.authoring import Case, Lesson, kernel_case, normal, running_sum

lesson = Lesson("04_v2_warp")


@lesson.exercise("build", "A sum by warp shuffles", lines=9, hints=[])
def warp_dot(rng: Generator) -> Iterator[Case]:
    for rows, dim in [(4, 32), (8, 64), (3, 31), (5, 33), (1, 1), (10, 100)]:
        inputs = {"a": normal(rng, rows, dim), "b": normal(rng, rows, dim)}
        yield kernel_case(f"a and b of shape ({rows}, {dim})", lambda a, b: running_sum(a * b), inputs)
