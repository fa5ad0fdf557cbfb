import numpy as np
import pytest
from matplotlib.colors import to_hex

from attn_numba.viz import kv_cache
from attn_numba.viz._render import style


def boxes(picture, colour):
    return [patch for patch in picture.axes[0].patches if to_hex(patch.get_facecolor()) == colour.lower()]


def test_each_decoding_step_has_one_new_key_and_all_the_old_ones():
    picture = kv_cache.steps(prompt=3, new=2)
    assert (len(boxes(picture, style.ORANGE)), len(boxes(picture, style.BLUE))) == (6 + 2, 3 + 4)


def test_only_a_sequences_own_slots_are_keys():
    seen = [patch.get_xy() for patch in boxes(kv_cache.slots([0, 2, 1], [2, 3, 1], 4), style.BLUE)]
    assert seen == [(0, 0), (1, 0), (2, 1)]


def test_packing_leaves_a_block_for_each_group():
    assert kv_cache.groups(6, 2).get_suptitle() == "6 blocks. The cache is read 3 times."
    assert kv_cache.groups(6, 2, packed=True).get_suptitle() == "2 blocks. The cache is read once."


def test_the_simulator_counts_a_reading_for_each_head():
    q, k = np.ones((1, 3, 1, 32), np.float16), np.ones((1, 1, 16, 32), np.float16)
    assert f"3 blocks loaded {3 * 2 * k.nbytes + q.nbytes:,} bytes" in kv_cache.reads(q, k, k).text


@pytest.mark.parametrize(
    ("draw", "arguments", "words"),
    [
        (kv_cache.steps, (0, 1), "prompt is 0"),
        (kv_cache.slots, ([3], [2], 4), "start <= end"),
        (kv_cache.slots, ([0], [2, 2], 4), "a start and an end"),
        (kv_cache.groups, (8, 3), "multiple of kv_heads"),
        (kv_cache.reads, (None, None, None, "v9"), "choose from"),
    ],
)
def test_what_cannot_be_drawn_is_named(draw, arguments, words):
    with pytest.raises(ValueError, match=words):
        draw(*arguments)
