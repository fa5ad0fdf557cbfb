"""The drawings of lesson 14: their words are clear of each other, and their numbers are right."""

import pytest

from attn_numba.viz import key_tiles
from tests.viz.drawings import assert_legible_and_says


@pytest.mark.parametrize(
    ("draw", "arguments", "says"),
    [
        (key_tiles.meetings, (), ["has 5 meetings", "from 1 block", "from 6 blocks"]),
        (key_tiles.meetings, (8, 7, False), ["has 8 meetings"]),
        (key_tiles.meetings, (1, 0), ["has 1 meeting."]),
        (key_tiles.products, (), ["dQ = dS K"]),
        (key_tiles.dealing, (), ["deal: done after 36", "Tickets: done after 27"]),
        (key_tiles.dealing, (3,), ["deal: done after 36"]),
        (key_tiles.dealing, (1, 4, 8), ["deal: done after 144", "Tickets: done after 144"]),
        (key_tiles.dealing, (8, 1, 1), ["Tickets: done after 1 meeting"]),
    ],
    ids=lambda one: getattr(one, "__name__", ""),
)
def test_a_drawing_is_legible_and_says_what_its_numbers_come_to(draw, arguments, says):
    assert_legible_and_says(draw(*arguments), says)


@pytest.mark.parametrize(
    ("draw", "arguments", "says"),
    [
        (key_tiles.meetings, (4, 4), "rank is 4"),
        (key_tiles.meetings, (9,), "tiles is 9"),
        (key_tiles.dealing, (0,), "blocks is 0"),
    ],
)
def test_what_cannot_be_drawn_is_refused(draw, arguments, says):
    with pytest.raises(ValueError, match=says):
        draw(*arguments)
