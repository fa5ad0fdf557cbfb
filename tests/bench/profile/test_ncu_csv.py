"""The samples are what Nsight Compute 2025.3 printed of one report, in several units and locales."""

from pathlib import Path

import pytest

from attn_numba.bench.profile.figures import from_metrics
from attn_numba.bench.profile.ncu_csv import parse
from attn_numba.bench.profile.results import short_names

SAMPLES = Path(__file__).parent / "samples"
HEAD = '"ID","Kernel Name","a__b"\n"","","{}"\n'


def sample(name):
    return (SAMPLES / f"{name}.csv").read_text(encoding="utf-8")


def test_known_values():
    launches = parse(sample("base.en_US"))
    assert short_names([launch.kernel for launch in launches]) == ["scores", "softmax", "output", "fused_attention"]
    scores = from_metrics(launches[0].metrics)
    assert (scores["blocks"], scores["shared_bytes"]) == (512 * 512, 4 * (16 * 16 + 16 * 17))


@pytest.mark.parametrize("name", sorted(path.stem for path in SAMPLES.glob("*.*.csv")))
def test_units_and_locales_change_nothing(name):
    for launch, plain in zip(parse(sample(name)), parse(sample("fusion")), strict=True):
        assert len(launch.metrics) >= 9
        assert launch.metrics == pytest.approx({metric: plain.metrics[metric] for metric in launch.metrics}, rel=1e-5)


def test_messages_a_bom_and_crlf_are_passed_over():
    text = sample("auto.de_DE")
    noisy = f'==PROF== Connected\n"a kernel printed this"\n{text}==PROF== Disconnected\n'
    assert parse(noisy) == parse("\ufeff" + text.replace("\n", "\r\n")) == parse(text) != []


@pytest.mark.parametrize(
    ("unit", "text", "value"),
    [
        ("usecond", "1,234.50", 1.2345e-3),
        ("second", "1.25", 1.25),
        ("cycle/nsecond", "1.98", 1.98e9),
        ("Tbyte/second", "4,20", 4.2e12),
        ("Kbyte/block", "49.15", 49_150),
        ("inst", "1,024 (1,000; 24)", 1024),
        ("", "-1.50", -1.5),
        ("%", "n/a", None),
        ("%", "nan", None),
        ("%", "", None),
    ],
)
def test_other_spellings(unit, text, value):
    (launch,) = parse(f'{HEAD.format(unit)}"0","k","{text}"')
    assert launch.metrics.get("a__b") == value


def test_no_table_and_half_a_table():
    assert parse("==WARNING== No kernels were profiled.\n") == []
    with pytest.raises(ValueError, match="cut short"):
        parse(HEAD.format("") + '"0","k"')
