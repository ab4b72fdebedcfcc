"""Model files: what they predict in Python, what they show, and what becomes of one that is not as written."""

import copy
import json
import pickle
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.errors import PrequentError
from tests.program import fails, succeeds
from tests.tables import drifting_rows, read_csv, write_csv
from worker.model_summary import summarise
from worker.predictor import Predictor
from worker.state import model_file
from worker.state.model_file import encode_model_file, read_model_file, writing_model_file

STORED = Path(__file__).parent / "version-1"
LINEAR = STORED / "linear.model"


@pytest.mark.parametrize("learner", ["linear", "gaussian_nb"])
def test_a_file_of_version_1_predicts_as_it_did(learner):
    model = Predictor(STORED / f"{learner}.model")
    assert model.learned == 300
    for event, prediction, score in json.loads((STORED / f"{learner}.json").read_text()):
        answer = model.predict(event | {"never_seen": np.float32(3)})
        assert (repr(answer.prediction), answer.score) == (repr(prediction), pytest.approx(score, rel=1e-9))
        assert learner == "linear" or answer.probabilities[prediction] == answer.score


def test_an_event_that_a_worker_would_set_aside_is_refused():
    for bad in (7, {"a": object()}):
        with pytest.raises(PrequentError, match="Event 1 cannot be predicted"):
            Predictor(LINEAR).predict_many([{"a": 1}, bad])


@settings(max_examples=200)
@given(at=st.integers(0, 70) | st.integers(0, LINEAR.stat().st_size - 1), flip=st.integers(0, 255))
def test_any_cut_or_changed_byte_is_one_message(tmp_path_factory, at, flip):
    data, path = LINEAR.read_bytes(), tmp_path_factory.getbasetemp() / "spoiled.model"
    path.write_bytes(data[:at] + bytes([data[at] ^ flip]) + data[at + 1 :] if flip else data[:at])
    with pytest.raises(PrequentError, match=r"is damaged|is not a model file|Upgrade prequent"):
        Predictor(path)


def test_a_file_of_a_later_release_is_refused(tmp_path, monkeypatch):
    content = read_model_file(LINEAR)[0]
    with monkeypatch.context() as later:
        later.setattr(model_file, "FILE_VERSION", 2)
        (tmp_path / "m").write_bytes(encode_model_file(content))
    with pytest.raises(PrequentError, match=r"format version 2.*Upgrade"):
        Predictor(tmp_path / "m")


def rewritten(path, change):
    content = copy.deepcopy(read_model_file(LINEAR)[0])
    change(content)
    path.write_bytes(encode_model_file(content))
    return path


@pytest.mark.parametrize(
    "change",
    [
        lambda file: file.settings.update(hash_bits=4),
        lambda file: file.settings.update(optimizer="sag", hash_bits=18),
        lambda file: file.model["state"].pop("bias"),
        lambda file: file.model["state"].update(bias="text"),
        lambda file: file.model.update(shape=[3, 1, 9]),
        lambda file: file.model["intake"]["column_places"].fill(99),
        lambda file: file.model["intake"]["class_places"].fill(5),
        lambda file: file.model["intake"]["text_places"].fill(-1),
        lambda file: file.model["intake"]["scales"]["distinct"].fill(-4),
        lambda file: file.columns.__setitem__(0, (b"x" * 999, False)),
        lambda file: file.columns.__setitem__(0, file.columns[1]),
        lambda file: file.columns.pop(),
        lambda file: file.classes.append("third"),
        lambda file: setattr(file, "task", "regression"),
    ],
)
def test_arrays_that_do_not_fit_reach_no_kernel_though_the_checksum_holds(tmp_path, change):
    with pytest.raises(PrequentError, match="is damaged"):
        Predictor(rewritten(tmp_path / "m", change))


def test_a_file_gets_no_module_imported(tmp_path, monkeypatch):
    (tmp_path / "named_in_a_file.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    path = rewritten(tmp_path / "m", lambda file: file.settings.update(learner="named_in_a_file:Learner"))
    with pytest.raises(PrequentError, match="imported only if"):
        Predictor(path)
    assert summarise(path, 3).learner == "named_in_a_file:Learner"
    assert "named_in_a_file" not in sys.modules


def test_a_failed_write_leaves_the_earlier_file_and_other_files_are_never_replaced(tmp_path):
    path, notes = tmp_path / "m", tmp_path / "notes.txt"
    path.write_bytes(LINEAR.read_bytes())
    notes.write_text("mine")
    with pytest.raises(KeyboardInterrupt), writing_model_file(path) as write:
        write(read_model_file(STORED / "gaussian_nb.model")[0])
        raise KeyboardInterrupt
    for other, words in ((notes, "not overwritten"), (tmp_path, "not overwritten"), (notes / "m", "Cannot write")):
        with pytest.raises(PrequentError, match=words), writing_model_file(other):
            pass
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {
        "m": LINEAR.read_bytes(),
        "notes.txt": b"mine",
    }


def test_show_keeps_names_as_text_and_refuses_a_pickle(tmp_path):
    path = rewritten(tmp_path / "m", lambda file: file.columns.__setitem__(0, (b"\x1b[2Ja", False)))
    shown = succeeds("model", "show", path).stdout
    assert "\\x1b[2Ja" in shown and "\x1b" not in shown and "300 labels" in shown
    path.write_bytes(pickle.dumps({"weights": [1.0]}))
    assert "is not a model file" in fails("model", "show", path)


def test_a_backtest_saves_its_model_and_another_goes_on_from_it(tmp_path):
    rows = [row | {"label": ["ham", "spam"][row["label"]]} for row in drifting_rows(1200)[:600]]
    whole, first = write_csv(tmp_path / "whole.csv", rows), write_csv(tmp_path / "first.csv", rows[:400])
    rest, saved, out = write_csv(tmp_path / "rest.csv", rows[400:]), tmp_path / "m", tmp_path / "out.csv"
    options = ("--learner", "linear", "--set", "learning_rate=0.2", "--positive", "spam")
    succeeds("backtest", whole, *options, "--predictions", out)
    expected = [(each["prediction"], each["score"]) for each in read_csv(out)[400:]]
    succeeds("backtest", first, *options, "--save", saved, "--test", rest)
    (tmp_path / "job.toml").write_text(f"[models.main]\nfrom = {json.dumps(str(saved))}\n")
    succeeds("backtest", rest, "--config", tmp_path / "job.toml", "--predictions", out)
    assert [(each["prediction"], each["score"]) for each in read_csv(out)] == expected

    shown = msgspec.json.decode(succeeds("model", "show", saved, "--json").stdout)
    assert (shown["learner"], shown["settings"]["learning_rate"], shown["learned"]) == ("linear", 0.2, 400)
    spam = sum(row["label"] == "spam" for row in rows[:400])
    assert shown["classes"] == [{"label": "ham", "learned": 400 - spam}, {"label": "spam", "learned": spam}]
    # The labels follow 2a + b.
    assert [each["feature"] for each in shown["weights"]] == ["a", "b", "c"]
    assert shown["weights"][0]["weight"] / shown["weights"][1]["weight"] == pytest.approx(2, rel=0.3)
