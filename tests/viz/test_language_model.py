"""What lesson 18 shows when something is missing or differs. The lesson's own test runs the real model."""

from types import SimpleNamespace

import pytest

from attn_numba.viz import language_model


def test_a_missing_library_is_named_with_its_cure(monkeypatch, capsys):
    monkeypatch.setattr(language_model, "find_spec", lambda name: name == "torch")
    assert language_model.load() == (None, None)
    assert "`%pip install transformers`" in capsys.readouterr().out


def test_an_exercise_that_the_workshop_lacks_is_not_finished(capsys):
    assert not language_model.is_finished("absent") and "no exercise absent" in capsys.readouterr().out


@pytest.mark.slow
def test_a_model_that_cannot_be_loaded_is_reported(tmp_path, capsys):
    pytest.importorskip("transformers")
    assert language_model.load(str(tmp_path)) == (None, None)
    assert "could not be loaded" in capsys.readouterr().out


@pytest.mark.slow
def test_runs_are_compared_only_until_they_part():
    torch = pytest.importorskip("torch")

    def run(*steps):
        return SimpleNamespace(logits=torch.tensor(steps)[:, None])

    expected, found = run([3, 1], [2, 2.25], [9, 0]), run([3, 1.125], [2.5, 2.25], [0, 9])
    shown = language_model.agreement(SimpleNamespace(decode=str), expected, found).text
    assert "part at token 2" in shown and "lead is 0.250" in shown and "logit is 0.500" in shown
