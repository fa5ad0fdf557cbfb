"""The fast kernels read any dim that is a multiple of 8 where it lies. NaN lies beyond each row's end."""

import pytest

from attn_numba.sim.device import Simulator
from tests.inputs import random
from tests.kernels.checks import Checker, in_a_cache

pytestmark = pytest.mark.slow

FORWARD = {"v7": [8, 96], "v8": [24, 80, 136], "decode": [24, 72]}


def checker(version, dim):
    dtype = "bfloat16" if dim in (24, 96) else "float16"
    return Checker(Simulator(checks=True), version, dtype, in_a_cache, may_copy=False)


@pytest.mark.parametrize(("version", "dim"), [(name, dim) for name, dims in FORWARD.items() for dim in dims])
def test_forward(version, dim):
    checker(version, dim).forward(*random(9, 41, dim), causal=True)


@pytest.mark.parametrize(("version", "dim"), [("v7", 8), ("v7", 136), ("v8", 40)])
def test_backward(version, dim):
    checker(version, dim).backward(*random(9, 41, dim), causal=True)


@pytest.mark.parametrize(("version", "dim"), [("v7", 20), ("decode", 33)])
def test_other_dims_go_by_way_of_copies(version, dim):
    Checker(Simulator(), version, layout=in_a_cache).forward(*random(3, 20, dim), kv_ends=[17])
