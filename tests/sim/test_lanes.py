"""What the lanes hold when two groups of them meet again."""

import numpy as np

from attn_numba.sim.ir.lanes import select

SOME = np.array([[True, False]])


def test_each_lane_keeps_its_own_number():
    assert select(SOME, np.int64(4), np.int64(5)).tolist() == [[4, 5]]


def test_a_number_and_an_object_left_in_one_temporary_do_not_become_an_array_of_objects():
    joined = select(SOME, np.int64(4), object())
    assert select(SOME, np.int64(5), joined).tolist() == [[5, 4]]
