import pytest

from attn_numba.kernels import v1_tiled, v2_warp, wmma
from attn_numba.sim.device import Simulator
from attn_numba.viz import diagrams, layouts, timelines


def words(picture):
    return [text.get_text() for text in (*picture.texts, *picture.axes[0].texts)]


def test_the_python_rungs_are_drawn_from_their_constants():
    assert layouts.block_of("v0") == (1, 0, 1)
    assert layouts.block_of("v1") == (1, v1_tiled.KEYS, 1)
    assert layouts.block_of("v2") == (v2_warp.ROWS, v2_warp.KEYS, v2_warp.ROWS)


@pytest.mark.slow
@pytest.mark.nvcc
@pytest.mark.parametrize("version", wmma.SOURCES)
def test_the_cpp_rungs_are_drawn_as_they_are_compiled(version):
    rows, _, warps = layouts.block_of(version)
    assert Simulator().geometry(wmma.kernel_for(wmma.SOURCES[version], version, 64))[:2] == (rows, 32 * warps)


@pytest.mark.parametrize(
    ("draw", "arguments", "text"),
    [
        (layouts.matrix_threads, (3, 5, 4), "i = 14\nblock 3"),
        (layouts.warps, (80,), "3 warps, with 16 idle lanes"),
        (layouts.warps, (32,), "is 1 warp."),
        (layouts.strides, (3, 4, 6), "start 6 elements apart"),
        (layouts.register_tile, (4,), "8 loads feed 16 multiply-adds"),
        (layouts.waves, (8,), "in use 100%"),
        (layouts.waves, (9,), "in use 56%"),
        (layouts.waves, (73,), "in use 91%"),
        (timelines.stopwatch, (False, 1, 4), "reports 25%"),
        (timelines.stopwatch, (True, 1, 0.5), "reports 400%"),
    ],
)
def test_a_drawing_says_what_its_numbers_come_to(draw, arguments, text):
    assert any(text in one for one in words(draw(*arguments)))


@pytest.mark.parametrize(
    ("draw", "arguments", "cause"),
    [
        (layouts.owners, ("v9",), "version is 'v9'"),
        (layouts.matrix_threads, (1000, 5, 4), "rows is 1000"),
        (layouts.warps, (0,), "threads is 0"),
        (layouts.strides, (3, 4, 3), "rows overlap"),
        (layouts.warps, (64.0,), "whole number"),
        (diagrams.grid, (2.5, 4, 10), "blocks is 2.5"),
        (diagrams.fragments, (40, 32), "multiple of 16"),
        (diagrams.accumulator, (5, 12), "multiple of 8"),
        (diagrams.ownership, (0, 0, 1, True, 0), "length is 0"),
        (diagrams.shared_memory, ({"K": 1}, ("Z9",)), "choose from"),
        (timelines.ring, (1.5,), "stages is 1.5"),
        (timelines.copying, (0,), "tiles is 0"),
        (layouts.register_tile, (2.5,), "side is 2.5"),
        (layouts.waves, (10**9,), "blocks is 1000000000"),
        (timelines.stopwatch, (True, 1, 0), "above 0"),
    ],
)
def test_what_cannot_be_drawn_is_refused(draw, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        draw(*arguments)
