"""The exercises of lesson 10_v8_hopper."""

from collections.abc import Iterator

from numpy.random import Generator

from attn_numba.course.authoring import Case, Lesson
from attn_numba.course.lessons.v1_tiled import distances

lesson = Lesson("10_v8_hopper")


@lesson.exercise("build", "A producer and its consumers", lines=16, hints=[], capability=(9, 0))
def tile_ring(rng: Generator) -> Iterator[Case]:
    for n, m in [(64, 32), (64, 96), (64, 128), (63, 31), (1, 1), (65, 97), (70, 330)]:  # a lap of the ring is 96
        yield distances(rng, n, m)
