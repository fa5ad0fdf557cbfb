import numpy as np
import pytest

from attn_numba.bench.studies.ablations import ABLATIONS
from attn_numba.bench.variants import Edit, variant
from attn_numba.ladder import RUNGS
from attn_numba.sim.device import KernelFault, Simulator
from tests.inputs import assert_right, random


def test_an_edit_changes_the_variant_and_not_the_rung():
    q, k, v = random(1, 3, 64)
    edit = Edit("v1_tiled.py", "cuda.syncthreads()  # every term is there", "pass")
    with pytest.raises(KernelFault):
        variant("v1", "racy", [edit]).run(Simulator(checks=True), q, k, v, np.empty_like(q), 1.0, False)
    RUNGS["v1"].run(Simulator(checks=True), q, k, v, out := np.empty_like(q), 1.0, False)
    assert_right(out, q, k, v, scale=1.0)


@pytest.mark.parametrize(
    ("edit", "message"),
    [(Edit("v1_tiled.py", "no such text", ""), "occurs 0 times"), (Edit("v1.py", "KEYS", ""), "no file 'v1.py'")],
)
def test_an_edit_that_does_not_apply_is_refused(edit, message):
    with pytest.raises(ValueError, match=message):
        variant("v1", "broken", [edit])


@pytest.mark.slow
@pytest.mark.parametrize("ablation", ABLATIONS, ids=lambda ablation: ablation.label)
def test_a_rung_is_still_right_without_an_optimisation(ablation):
    q, k, v = random(20, 150, 32, heads=3)
    ablation.removed().run(Simulator(), q, k, v, out := np.full_like(q, np.nan), 0.2, True)
    assert_right(out, q, k, v, scale=0.2, causal=True)
