import pytest

from attn_numba.bench import profile
from attn_numba.bench.profile.verdicts import limit

HEALTHY = {"dram_throughput": 20, "tensor_pipe": 75, "issue_slots": 40, "blocks": 1000, "waves": 4, "ms": 1}


def test_the_study():
    run = profile.recorded("fusion")
    assert run["unfused"]["ms"] > 1.7 * run["fused4x4"]["ms"]
    assert run["unfused"]["dram_bytes"] > 20 * run["fused4x4"]["dram_bytes"]
    fused = profile.limits(run)["fused4x4"]
    assert fused.kind == "latency" and "of a wave" in fused.text


def test_the_ladder_reads_as_it_was_built():
    found = profile.limits(profile.recorded("full-size"))
    assert [found[version].kind for version in ("v2", "v3", "v4", "v5")] == ["issue", "l1", "l1", "l1"]
    for fault in ("coalesced", "Bank conflicts"):
        assert fault in found["v5"].text and fault not in found["v6"].text
    assert "tensor cores" in found["v8"].text


def test_a_healthy_kernel_gets_one_sentence():
    assert limit(HEALTHY, 132) == ("tensor-cores", "Limited by the tensor cores, at 75% of peak.")


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ({"dram_throughput": 90}, "dram", "DRAM bandwidth, at 90% of peak, with the tensor cores at 75% next"),
        ({"float64_pipe": 86}, "float64", "float64 arithmetic"),
        (
            {"tensor_pipe": 9, "stall_barrier": 6, "cycles_per_instruction": 8},
            "latency",
            "75% of their time waiting at",
        ),
        ({"tensor_pipe": 9, "theoretical_occupancy": 25, "blocks_by_shared": 1}, "latency", "want of shared memory"),
        ({"blocks": 1}, "tensor-cores", "1 block for 132 SMs"),
        ({"active_lanes": 16}, "tensor-cores", "Only 16 of"),
        ({"local_sectors": 5}, "tensor-cores", "local memory"),
        ({"ms": 0.004}, "tensor-cores", "larger shape"),
    ],
)
def test_the_words_follow_the_figures(change, kind, words):
    found = limit(HEALTHY | change, 132)
    assert found.kind == kind and words in found.text


def test_without_counters_no_limit_is_claimed():
    found = limit({"sim_sector_use": 25, "sim_shared_wavefronts": 30, "sim_bank_conflicts": 20}, 132)
    assert found.kind == "unknown" and "Limited" not in found.text
    assert "25% of the bytes" in found.text and "3.0× the work" in found.text
