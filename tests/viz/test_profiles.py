from dataclasses import replace

import pytest

from attn_numba.bench import profile
from attn_numba.viz import profiles

FUSION = profile.recorded("fusion")


def test_bars_have_the_profiles_figures_in_the_unit_named():
    traffic, busy = profiles.bars(FUSION, "dram_bytes", "dram_throughput").axes
    assert traffic.get_title() == "DRAM traffic, MB"
    assert [bar.get_width() for bar in traffic.patches] == [one.figures["dram_bytes"] / 1e6 for one in FUSION.columns]
    assert len(busy.patches) == 4, "a total has no throughput"


def test_a_kernels_stalls_fill_its_bar():
    (axes,) = profiles.stalls(FUSION).axes
    assert [sum(bar.get_width() for bar in axes.patches[i::4]) for i in range(4)] == pytest.approx([100] * 4)


def test_each_says_whose_figures_it_shows():
    assert "recorded on an" in profiles.stalls(FUSION).get_supxlabel()
    assert "measured on this machine's" in repr(profiles.limits(replace(FUSION, recorded=False)))
    estimated = replace(FUSION, recorded=False, no_counters="there is no GPU")
    assert "not measured: there is no GPU" in profiles.bars(estimated, "registers").get_supxlabel()


def test_a_mistyped_figure_is_named():
    with pytest.raises(ValueError, match="'dram' is not a figure"):
        profiles.bars(FUSION, "dram")
