"""The comparison with SDPA on a Llama, in its tiny form."""

import pytest

pytest.importorskip("torch")
pytest.importorskip("transformers")

from benchmarks import language_model

pytestmark = pytest.mark.slow


def test_every_kind_of_part_runs_and_outlives_one_that_fails(monkeypatch, capsys):
    padded = [part for part in language_model.PARTS if part.padded]
    monkeypatch.setattr(language_model, "PARTS", (language_model.Part("no steps", 1, 8, steps=0), *padded))
    assert language_model.main(["--device", "cpu"]) == 1
    failed, *rows = capsys.readouterr().out.splitlines()[4:]
    assert failed == "| no steps | failed |"
    assert [row.count("%") for row in rows if "WRONG" not in row] == [2, 2, 2]
