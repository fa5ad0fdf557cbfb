"""The path through Nsight Compute, with a stand-in that replays what the real one printed."""

import json
import sys
from pathlib import Path

import pytest

from attn_numba.bench import provenance
from attn_numba.bench.profile import ncu
from attn_numba.bench.profile.measure import measure
from attn_numba.bench.profile.results import short_names
from attn_numba.bench.profile.subjects import FUSION, Subject
from attn_numba.cards import CARDS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")

SAMPLES = Path(__file__).parent / "samples"
UNFUSED, FUSED = Subject("unfused"), Subject("fused4x4")
STAND_IN = """#!/bin/sh
here=$(dirname "$0")
case "$*" in
--version) echo "NVIDIA (R) Nsight Compute Command Line Profiler"; echo "Version 2025.3.1.0";;
*--import*) cat "$here/table.csv";;
*) for folder; do :; done
   echo "$*" >> "$here/calls"; cat "$here/printed"; cp "$here/outcome.json" "$folder"; touch "$folder/profile.ncu-rep";;
esac
"""


def ok(launches):
    return {"status": "ok", "note": "", "local_bytes": [0] * launches}


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(*subjects, printed=""):
        (tmp_path / "ncu").write_text(STAND_IN)
        (tmp_path / "ncu").chmod(0o755)
        (tmp_path / "printed").write_text(printed)
        (tmp_path / "table.csv").write_bytes((SAMPLES / "fusion.csv").read_bytes())
        (tmp_path / "outcome.json").write_text(
            json.dumps({"machine": provenance.describe(CARDS["H100"], "attn"), "subjects": subjects})
        )
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    return install


def test_each_launch_goes_to_its_version_and_the_clocks_are_left_alone(install, tmp_path):
    install(ok(3), {"status": "wrong", "note": "its error is 1"}, ok(1))
    found = measure([UNFUSED, Subject("v1"), FUSED], FUSION, "attn")
    names = ["unfused scores", "unfused softmax", "unfused output", "unfused", "fused4x4"]
    assert [column.name for column in found.columns] == names
    assert [version.status for version in found.versions] == ["ok", "wrong", "ok"]
    assert (found["unfused softmax"]["blocks"], found["fused4x4"]["blocks"]) == (8192, 128)
    assert found.machine["versions"]["ncu"] == "2025.3.1"
    (call,) = (tmp_path / "calls").read_text().splitlines()
    assert "--clock-control none" in call and "--profile-from-start off" in call


def test_a_file_has_a_process_and_all_its_launches(install, tmp_path):
    install(ok(0))
    found = measure([Subject("a.py", "a.py"), Subject("b.py", "b.py")], FUSION, "attn")
    assert [len(version.kernels) for version in found.versions] == [4, 4]
    assert len((tmp_path / "calls").read_text().splitlines()) == 2


def test_a_crash_keeps_what_came_before(install):
    install(ok(3), printed="Segmentation fault\n==ERROR== The application returned an error code (11).\n")
    first, second = measure([UNFUSED, FUSED], FUSION, "attn").versions
    assert (first.status, second.status) == ("ok", "failed")
    assert "Segmentation fault" in second.note


def test_missing_launches_are_not_made_up(install):
    install(ok(3), ok(2))
    with pytest.raises(ncu.NoCounters, match="did not see the launches of fused4x4"):
        measure([UNFUSED, FUSED], FUSION, "attn")


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ("ERR_NVGPUCTRPERM - The user does not have permission to access NVIDIA GPU Performance Counters", "administr"),
        ("Profiling failed because a driver resource was unavailable. Ensure that no other tool", "DCGM"),
        ("LibraryNotLoaded", "could not load"),
        ("Profiling is not supported on device 0.", "does not support this GPU"),
        ("Something new.", "failed: Something new$"),
    ],
)
def test_refusals_are_explained(install, error, reason):
    install(ok(3), printed=f"==PROF== Connected to process 7\n==ERROR== {error}\n")
    with pytest.raises(ncu.NoCounters, match=reason):
        measure([UNFUSED], FUSION, "attn")


def test_another_program_called_ncu_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / "ncu").write_text("#!/bin/sh\necho 17.1.0\n")
    (tmp_path / "ncu").chmod(0o755)
    monkeypatch.setattr(ncu, "_folders", lambda: [str(tmp_path)])
    with pytest.raises(ncu.NoCounters, match="was not found"):
        ncu.find()


def test_short_names():
    symbols = ["pkg::step_kernel[abi:v1](Array<float, 4>)", "v3_64", "step_kernel"]
    assert short_names(symbols) == ["step 1", "v3_64", "step 2"]
