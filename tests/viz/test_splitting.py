"""The drawings of lesson 17: their words are clear of each other, and their numbers are right."""

import numpy as np
import pytest

from attn_numba.viz import splitting
from tests.viz.drawings import assert_legible_and_says


@pytest.mark.parametrize(
    ("draw", "arguments", "says"),
    [
        (splitting.blocks, (), ["32 blocks, which is work for 32 of the 132"]),
        (splitting.blocks, (12, 12), ["144 blocks, which is work for 132 of"]),
        (splitting.merging, (np.log([1, 3, 2, 10]), 2), ["× 0.25", "× 0.75", "0.83", "0.19"]),
        (splitting.merging, ([1000, *[0] * 11], 1), ["× 1.00", "× 0.00"]),
        (splitting.growing, (), ["always has 4 blocks", "1 empty part"]),
        (splitting.growing, ([1, 9, 32], 8, 32), ["7 empty parts", "3 empty parts"]),
        (splitting.levels, (), ["slice 3"]),
    ],
    ids=lambda one: getattr(one, "__name__", ""),
)
def test_a_drawing_is_legible_and_says_what_its_numbers_come_to(draw, arguments, says):
    assert_legible_and_says(draw(*arguments), says)


@pytest.mark.parametrize(
    ("draw", "arguments", "says"),
    [
        (splitting.blocks, (8, 0), "parts is 0"),
        (splitting.merging, ([1, 2], 2), "cut is 2"),
        (splitting.merging, ([1, -np.inf], 1), "finite"),
        (splitting.growing, ([25],), "length is 25"),
    ],
)
def test_what_cannot_be_drawn_is_refused(draw, arguments, says):
    with pytest.raises(ValueError, match=says):
        draw(*arguments)
