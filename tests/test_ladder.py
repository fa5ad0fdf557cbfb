from dataclasses import replace
from types import SimpleNamespace

import pytest

from attn_numba import ladder, toolchain
from attn_numba.device import UnavailableError
from attn_numba.problem import Problem

PROBLEM = Problem(1, 2, 2, 100, 100, 64, "float16", 0.125, False)


def card(*capability):
    return SimpleNamespace(name="gpu", capability=capability)


@pytest.fixture(autouse=True)
def nvcc(monkeypatch):
    monkeypatch.setattr(toolchain, "can_compile", lambda: True)


@pytest.mark.parametrize(
    ("capability", "changes", "expected"),
    [
        ((9, 0), {}, "v8"),
        ((9, 0), {"dim": 200, "dtype": "bfloat16"}, "v8"),
        ((8, 6), {}, "v7"),
        ((10, 0), {}, "v7"),
        ((12, 0), {"dtype": "bfloat16"}, "v7"),
        ((7, 5), {}, "v6"),
        ((8, 0), {"dim": 256}, "fused4x4"),
        ((9, 0), {"dtype": "float32", "dim": 512}, "fused4x4"),
        ((9, 0), {"n_q": 17, "ranged": True}, "v8"),
        ((9, 0), {"n_q": 16, "n_k": 1}, "decode"),
        ((8, 0), {"n_q": 1, "dim": 256, "dtype": "bfloat16", "ranged": True}, "decode"),
        ((9, 0), {"n_q": 1, "dtype": "float32"}, "fused4x4"),
        ((7, 5), {"n_q": 1}, "v6"),
        ((7, 5), {"n_q": 1, "ranged": True}, "fused4x4"),
    ],
)
def test_auto_picks_the_fastest_that_can_run(capability, changes, expected):
    assert ladder.choose("auto", replace(PROBLEM, **changes), card(*capability)).name == expected


@pytest.mark.parametrize("version", ["v7", "v8", "decode"])
def test_the_fast_kernels_pad_a_dim_only_to_a_multiple_of_8(version):
    padded = [ladder.VERSIONS[version].padded_dim(replace(PROBLEM, dim=dim)) for dim in (1, 40, 72, 100, 128)]
    assert padded == [8, 40, 72, 104, 128]


def test_without_nvcc_auto_stays_with_numba(monkeypatch):
    monkeypatch.setattr(toolchain, "can_compile", lambda: False)
    assert ladder.choose("auto", PROBLEM, card(7, 5)).name == "fused4x4"
    with pytest.raises(UnavailableError, match=r"v6 is CUDA C\+\+.*attn doctor.*version='v7'"):
        ladder.choose("v6", PROBLEM, card(8, 0))


@pytest.mark.parametrize(
    ("version", "capability", "changes", "error", "message"),
    [
        ("v8", (8, 6), {}, UnavailableError, r"v8 needs .* 9\.0, and this one has 8\.6\. version='v7' can run"),
        ("v8-ping-pong", (10, 0), {}, UnavailableError, "version='v7' can run"),
        ("v7", (7, 5), {}, UnavailableError, "version='v6' can run"),
        ("v2", (9, 0), {"dtype": "float32"}, TypeError, r"float32.*q\.astype\(np\.float16\)"),
        ("v6", (9, 0), {"dim": 129}, ValueError, "dim 129, and v6 takes 128 at most. version='v8'"),
        ("decode", (9, 0), {"n_q": 17}, ValueError, "17 rows, and decode takes 16 at most. version='v8' can run"),
        ("decode", (7, 5), {"n_q": 1}, UnavailableError, r"decode needs .* 8\.0.* version='v6' can run"),
        ("v6", (7, 5), {"ranged": True}, ValueError, "kv_ends need .* 'key ranges', which v6 .* version='fused4x4'"),
        ("auto", (9, 0), {"dim": 513}, ValueError, "dim 513.* 512 at most"),
        ("auto", (9, 0), {"dtype": "float64"}, TypeError, r"float64.*q\.astype\(np\.float32\)"),
        ("auto", (7, 5), {"dtype": "bfloat16"}, UnavailableError, r"v7 needs a GPU of compute capability 8\.0"),
        ("v9", (9, 0), {}, ValueError, "version is 'v9': choose 'auto' or one of unfused"),
        (["v1"], (9, 0), {}, ValueError, "version is"),
    ],
)
def test_a_refusal_says_why_and_what_would_work(version, capability, changes, error, message):
    with pytest.raises(error, match=message):
        ladder.choose(version, replace(PROBLEM, **changes), card(*capability))


def test_a_python_file_cannot_claim_key_ranges(tmp_path):
    (path := tmp_path / "mine.py").write_text("def attention(*args): ...\nFEATURES = ['key ranges']")
    assert "kv_starts and kv_ends" in str(ladder.from_file(path).obstacle(replace(PROBLEM, ranged=True), card(9, 0)))


def test_a_python_file_may_say_what_it_takes(tmp_path):
    (path := tmp_path / "mine.py").write_text("def attention(*args): ...\nDTYPES = ['float32']\nDIMS = [512, 64]")
    rung = ladder.from_file(path)
    assert rung.obstacle(replace(PROBLEM, dtype="float32", dim=512), card(7, 5)) is None
    assert "mine.py takes float32" in str(rung.obstacle(PROBLEM, card(7, 5)))


@pytest.mark.parametrize(("name", "message"), [("empty.py", "must define attention"), ("empty.txt", "neither a .py")])
def test_a_file_that_is_no_kernel_is_refused(tmp_path, name, message):
    (tmp_path / name).touch()
    with pytest.raises(ValueError, match=message):
        ladder.from_file(tmp_path / name)


def test_a_rung_refuses_a_feature_that_it_does_not_list_and_names_one_that_does(monkeypatch):
    monkeypatch.setattr(Problem, "features", {"windows"})
    monkeypatch.setitem(ladder.VERSIONS, "v7", replace(ladder.RUNGS["v7"], features=("windows",)))
    assert ladder.choose("auto", PROBLEM, card(9, 0)).name == "v7"
    with pytest.raises(ValueError, match=r"needs the feature 'windows', which v2 does not list\. version='v7' can run"):
        ladder.choose("v2", PROBLEM, card(9, 0))


@pytest.mark.parametrize(("changes", "feature"), [({"n_k": 7}, "unequal lengths"), ({"kv_heads": 1}, "grouped heads")])
def test_a_python_file_gets_only_square_problems_unless_it_lists_more(tmp_path, changes, feature):
    problem = replace(PROBLEM, causal=True, **changes)
    (path := tmp_path / "mine.py").write_text("def attention(*args): ...")
    assert feature in str(ladder.from_file(path).obstacle(problem, card(7, 5)))
    path.write_text(f"def attention(*args): ...\nFEATURES = ['causal', {feature!r}]")
    assert ladder.from_file(path).obstacle(problem, card(7, 5)) is None
