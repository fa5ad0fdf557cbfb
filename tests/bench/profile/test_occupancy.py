import pytest

from attn_numba.bench import profile
from attn_numba.bench.profile.occupancy import occupancy, resident_blocks
from attn_numba.bench.profile.results import recorded_names


@pytest.mark.parametrize(
    ("capability", "threads", "registers", "shared_bytes", "blocks", "percent"),
    [  # as NVIDIA's occupancy calculator gives them
        ((7, 5), 256, 32, 0, 4, 100),
        ((7, 5), 128, 64, 49_200, 1, 12.5),
        ((8, 0), 96, 72, 0, 9, 42.1875),
        ((8, 6), 32, 16, 0, 16, 100 / 3),
        ((8, 9), 48, 37, 12_000, 7, 175 / 6),
        ((9, 0), 384, 168, 62_000, 1, 18.75),
        ((9, 0), 1024, 72, 0, 0, 0),
    ],
)
def test_known_cases(capability, threads, registers, shared_bytes, blocks, percent):
    figures = occupancy(capability, threads, registers, shared_bytes)
    assert (resident_blocks(figures), figures["theoretical_occupancy"]) == (blocks, pytest.approx(percent))


def test_no_guess_is_made_for_an_unknown_gpu():
    assert occupancy((13, 0), 128, 32, 0) == {}


@pytest.mark.parametrize("name", recorded_names())
def test_agrees_with_nsight_compute(name):
    run = profile.recorded(name)
    for _, measured in (kernel for version in run.versions for kernel in version.kernels):
        ours = occupancy((9, 0), *(int(measured[figure]) for figure in ("threads", "registers", "shared_bytes")))
        assert ours["theoretical_occupancy"] == pytest.approx(measured["theoretical_occupancy"], abs=0.01)
        waves = measured["blocks"] / resident_blocks(ours) / run.machine["multiprocessors"]
        assert waves == pytest.approx(measured["waves"], abs=0.006)
