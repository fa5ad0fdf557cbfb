import json
import shutil
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from attn_numba import gpu
from attn_numba.bench import profile
from attn_numba.bench.profile import measure, ncu
from attn_numba.bench.profile.subjects import Subject, default_point
from attn_numba.cards import CARDS, Card
from attn_numba.cli import app
from attn_numba.cli.errors import UsageError
from attn_numba.device import UnavailableError
from attn_numba.ladder import VERSIONS
from attn_numba.sim.runtime.dry_run import dry_run
from tests.course.workshops import KERNELS, good_and_bad

TINY = ("--shape", "1x2x16x32")


def attn_profile(*arguments):
    return CliRunner().invoke(app, ["profile", *map(str, arguments)], catch_exceptions=False)


def as_json(*arguments, status=0):
    result = attn_profile(*arguments, "--json")
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


@pytest.fixture
def no_gpu(monkeypatch, model):
    monkeypatch.setattr(gpu, "why_unavailable", lambda: "no NVIDIA driver was found")
    monkeypatch.setattr(gpu, "is_available", lambda: False)


def test_with_no_gpu_the_study_is_the_recorded_one(no_gpu):
    found = as_json("unfused", "fused4x4")
    assert (found["format"], found["recorded"], found["shape"], found["dtype"]) == (
        1,
        True,
        [1, 1, 8192, 32],
        "float32",
    )
    assert found["limits"].keys() == {"unfused scores", "unfused softmax", "unfused output", "fused4x4"}
    for form in ([], ["--markdown"]):
        text = " ".join(attn_profile("unfused", "fused4x4", *form).stdout.split())
        assert f"recorded on an {found['machine']['gpu']}, not measured on this machine" in text
        assert "What limits each kernel" in text


@pytest.mark.parametrize(("versions", "name"), [(["v6", "v2"], "full-size"), (["v5,v6"], "full-size")])
def test_part_of_a_recorded_profile(versions, name):
    found = as_json(*versions, "--recorded")
    assert [version["name"] for version in found["versions"]] == ",".join(versions).split(",")
    assert tuple(found["shape"]) == profile.recorded(name).point.shape


@pytest.mark.parametrize("more", [["--causal"], TINY, ["--kernel", KERNELS / "online.py"], ["--dtype", "float32"]])
def test_a_recorded_profile_never_stands_for_another_problem(more):
    with pytest.raises(UnavailableError, match="No recorded profile covers this"):
        attn_profile("v1", "--recorded", *more)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name what to profile"),
        (["v9"], "'v9' is not one of"),
        (["v3", "--dtype", "float32"], "v3 takes float16"),
        (["v3", "--shape", "1x1x64x256"], "128 at most"),
        (["v3", "--shape", "64"], "--shape is '64'"),
        (["--kernel", "absent.py"], "no such file"),
        (["v3", "--json", "--markdown"], "not both"),
        (["v3", "--gpu", "B200"], "no card 'B200'"),
        (["v3", "--gpu", "H200", "--recorded"], "--gpu asks for a prediction, so it goes without --recorded"),
        (["v3", "--line", "9", "--device", "gpu"], "--line asks for a prediction, so it goes without --device gpu"),
        (["v3", "--line", "mine.py"], "--line is 'mine.py'"),
    ],
)
def test_wrong_use(arguments, message):
    with pytest.raises(UsageError, match=message):
        attn_profile(*arguments)


def test_a_gpu_that_is_asked_for_is_not_replaced(no_gpu):
    with pytest.raises(UnavailableError, match="no GPU to profile on"):
        attn_profile("v3", "--device", "gpu")


@pytest.mark.slow
def test_forbidden_counters_leave_what_is_still_to_be_had(monkeypatch, model):
    def forbidden(*_):
        raise ncu.NoCounters(ncu.refusal("==ERROR== ERR_NVGPUCTRPERM"))

    monkeypatch.setattr(gpu, "why_unavailable", lambda: None)
    monkeypatch.setattr(gpu, "Gpu", lambda: SimpleNamespace(card=Card("Tesla T4", (7, 5), 40)))
    monkeypatch.setattr(measure, "measure", forbidden)
    found = as_json("v1", "v8", *TINY)
    v1, v8 = found["versions"]
    assert "ERR_NVGPUCTRPERM" in found["no_counters"] and not found["recorded"]
    assert v1["total"]["sim_barriers"] > 0 and "ms" not in v1["total"]
    assert "for the T4 (not validated" in v1["kernels"][0]["prediction"]["label"]
    assert (v8["status"], v8["kernels"]) == ("unsupported", [])


@pytest.mark.slow
def test_files_are_checked_first_and_their_names_stay_text(no_gpu, tmp_path):
    source = (KERNELS / "online.py").read_text()
    files = {
        "[red]naïve <b>.py": f"{source}\nprint('hello')\n",
        "wrong.py": source.replace("/ total", "/ total + 1"),
        "exits.py": "raise SystemExit('[bold]no')",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    options = [*TINY, *(word for name in files for word in ("--kernel", tmp_path / name))]
    found = as_json(*options, status=1)
    assert [(each["name"], each["status"], len(each["kernels"])) for each in found["versions"]] == list(
        zip(files, ("ok", "wrong", "failed"), (1, 0, 0), strict=True)
    )
    assert found["versions"][0]["total"]["blocks"] == 2 * 16


@pytest.mark.gpu
@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("ncu"), reason="Nsight Compute is not installed")
def test_on_a_gpu():
    found = as_json("unfused", "--kernel", KERNELS / "online.py", "--shape", "1x2x128x32")
    if found["no_counters"]:
        pytest.skip(found["no_counters"])
    assert [[kernel["name"] for kernel in version["kernels"]] for version in found["versions"]] == [
        ["scores", "softmax", "output"],
        ["online"],
    ], found
    assert all(version["total"]["ms"] > 0 for version in found["versions"])


@pytest.mark.slow
def test_each_file_is_judged_with_its_own_helper(no_gpu, tmp_path):
    files = [f"--kernel={file}" for file in good_and_bad(tmp_path)]
    assert [version["status"] for version in as_json(*files, *TINY, status=1)["versions"]] == ["ok", "wrong"]
    assert [version["status"] for version in as_json(*files[::-1], *TINY, status=1)["versions"]] == ["wrong", "ok"]


@pytest.mark.slow
def test_a_problem_need_not_be_square(no_gpu):
    found = as_json("v2", "--shape", "1x4x9x32", "--keys", 500, "--kv-heads", 2, "--causal")
    assert (found["shape"], found["n_k"], found["kv_heads"]) == ([1, 4, 9, 32], 500, 2)
    assert found["versions"][0]["total"]["blocks"] == 4 * 2


ONLINE = ("--kernel", KERNELS / "online.py", *TINY)


@pytest.mark.parametrize("form", [[], ["--markdown"]])
def test_with_no_counters_the_model_gives_the_time_and_its_reasons(no_gpu, form):
    text = " ".join(attn_profile(*ONLINE, "--line", "online.py:13", "--line", 1, *form).stdout.split())
    for words in (
        "0.0320 ms, predicted for the H100 (typical error",
        "Limit: Warps wait for loads from global memory.",
        "Occupancy: 50%, limited by registers. Waves: 2.25.",
        "75.0% 13 │ batch, head, row, lane =",
        "online.py:13 became 2 instructions",
        "LDG.E R2, [R4.64]",
        "No instruction of this kernel comes from line 1.",
    ):
        assert words in text
    assert "S2R" not in text and "measured on" not in text


def test_a_card_that_is_named_is_predicted_for_even_if_there_is_a_record(no_gpu):
    found = as_json("v2", "v8", "--gpu", "a100")
    v2, v8 = found["versions"]
    assert (found["predicted"], found["recorded"], found["machine"]["gpu"]) == (True, False, "NVIDIA A100")
    assert v2["total"]["predicted_ms"] == 12 * 4096 / 8 / 1000 and "ms" not in v2["total"]
    assert found["limits"]["v2"]["kind"] == "predicted"
    assert v8["status"] == "unsupported" and "compute capability 9.0" in v8["note"]


def test_with_no_compiler_there_are_no_instructions(no_gpu, model):
    model.changes = lambda name: {"from_machine_code": False, "instructions_by_line": {}}
    text = " ".join(attn_profile(*ONLINE, "--line", 13).stdout.split())
    assert "H100 without a compiler" in text and "no machine instructions to show" in text


@pytest.mark.parametrize("with_gpu", [False, True])
def test_v6_and_v7_are_profiled_at_a_size_that_shows_their_limits(no_gpu, monkeypatch, with_gpu):
    asked = []

    def measured(subjects, point, command):
        asked.append(point)
        return profile.recorded("full-size").only("v6", "v7")

    if with_gpu:
        monkeypatch.setattr(gpu, "why_unavailable", lambda: None)
        monkeypatch.setattr(gpu, "is_available", lambda: True)
        monkeypatch.setattr(measure, "measure", measured)
    found = as_json("v6", "v7")
    assert asked == [profile.recorded("full-size").point] * with_gpu and found["shape"] == [1, 12, 4096, 64]
    assert found["limits"]["v6"]["kind"] == "l1" and not any("grid" in one["text"] for one in found["limits"].values())


@pytest.mark.parametrize("beside", [[], [Subject("v1")], [Subject("mine.py", "mine.py")]], ids=str)
@pytest.mark.parametrize("version", ["v2", "v7", "v8"])
def test_a_default_shape_has_a_block_for_every_sm_whatever_else_is_named(version, beside):
    problem, card = default_point([Subject(version), *beside]).problem, CARDS["H100"]
    (launch,) = dry_run(VERSIONS[version].execute, problem, card).launches
    assert launch.blocks >= card.multiprocessors * (1 if version == "v8" else 2)  # v8 never has more than one each


@pytest.mark.parametrize("versions", [("v0", "v1"), ("v1", "v7")])
def test_the_slow_rungs_have_a_recorded_profile_that_fills_the_gpu(no_gpu, versions):
    found = as_json(*versions)
    assert found["recorded"] and found["shape"] == [1, 384, 128, 64]
    assert not any("grid" in limit["text"] for limit in found["limits"].values())
