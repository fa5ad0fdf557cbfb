import json

import pytest

from attn_numba.bench import SUITES
from attn_numba.cli.bench import SuiteName


def test_the_command_offers_every_suite():
    assert list(SuiteName) == list(SUITES)


@pytest.mark.parametrize(
    "suite", ["ladder", *(pytest.param(name, marks=pytest.mark.slow) for name in SUITES if name != "ladder")]
)
def test_with_no_gpu_every_form_says_that_it_is_recorded(attn_bench, tmp_path, suite):
    status, out, _ = attn_bench("--suite", suite, "--plot", "chart.svg", "--save", "run.md", "--save", "run.JSON")
    assert status == 0
    for text in (out, *((tmp_path / name).read_text(encoding="utf-8") for name in ("chart.svg", "run.md"))):
        assert "Recorded on an NVIDIA" in text
    assert json.loads((tmp_path / "run.JSON").read_text())["recorded"] is True


def test_json_is_one_object_and_can_be_narrowed(attn_bench):
    status, out, _ = attn_bench("--json", "--shape", "1×12×4096×64", "--version", "v6,v5")
    run = json.loads(out)
    assert (status, run["format"], run["recorded"]) == (0, 1, True)
    assert [row["kernel"] for row in run["rows"]][:3] == ["v5", "v6", "torch-unfused"]
    assert {tuple(row["shape"]) for row in run["rows"]} == {(1, 12, 4096, 64)}


def test_compare(attn_bench):
    attn_bench("--version", "v8", "--save", "a.json")
    attn_bench("--suite", "sweep", "--save", "b.json")
    status, out, _ = attn_bench("--compare", "a.json", "b.json")
    assert status == 0
    assert "Before: recorded on an NVIDIA" in out
    rows = json.loads(attn_bench("--compare", "a.json", "b.json", "--json")[1])["rows"]
    assert (rows[0]["kernel"], rows[0]["speedup"]) == ("v8", rows[0]["before_ms"] / rows[0]["after_ms"])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--shape", "12x4096x64"], "give batch, heads, length and dim"),
        (["--shape", "1x0x4096x64"], "each 1 or more"),
        (["--shape", "9999x9999x9999x64"], "more than the limit"),
        (["--shape", "1x1x64x64"], "Only a GPU can time 1×1×64×64"),
        (["--kernel", "mine.py"], "there is no file mine.py"),
        (["--kernel", "mine.py", "--recorded"], "No recorded run has mine.py"),
        (["--gpu", "H200"], "it goes with --predict"),
        (["--predict", "--gpu", "B200"], "--gpu: the time model has no card 'B200': choose from"),
        (["--predict", "--recorded"], "goes without --recorded"),
        (["--predict", "--device", "gpu"], "goes without --device gpu"),
        (["--predict", "--budget", "15"], "goes without --budget"),
        (["--predict", "--compare", "a.json", "b.json"], "no other option but --json"),
        (["--predict", "--suite", "memory"], "cannot be predicted: it measures the memory"),
        (["--predict", "--suite", "mistakes"], "`attn bench --recorded --suite mistakes` shows"),
        (["--version", "v9"], "--version is 'v9'"),
        (["--causal"], "--causal goes with --shape"),
        (["--keys", "9"], "--keys goes with --shape"),
        (["--shape", "1x4x1x64", "--keys", "512", "--kv-heads", "2"], "time 1×4×1×64 kv_heads=2 n_k=512 float16"),
        (["--shape", "1x4x1x64", "--kv-heads", "3"], "has to divide the 4 heads"),
        (["--shape", "64x64x1x64", "--keys", "9999999"], "--keys is 9999999: that is more than the limit"),
        (["--device", "gpu"], "no NVIDIA driver was found"),
        (["--budget", "nan"], "--budget must be above 0"),
        (["--plot", "chart.bmp"], "must end in .png"),
        (["--save", "nowhere/run.csv"], "there is no folder nowhere"),
        (["--compare", "a.json", "b.json"], "a.json: No such file"),
        (["--suite", "mistakes", "--version", "v1"], "has kernels of its own"),
        (["--version", "decode"], "Give --suite decode, or a problem such as"),
        (["--predict", "--suite", "load"], "cannot be predicted: it measures what the card's power limit does"),
        (["--predict", "--suite", "real"], "cannot be predicted: it measures what the inputs' values do"),
        (["--model", "gpt2"], "it goes with --suite real"),
        (["--suite", "real", "--model", "gpt2"], "Only a GPU can time the inputs of gpt2"),
        (["--suite", "real", "--shape", "1x1x64x64"], "takes its shapes from the model"),
    ],
)
def test_wrong_use_is_explained(attn_bench, args, message):
    status, out, err = attn_bench(*args)
    assert (status, out) == (2, "")
    assert message in err
