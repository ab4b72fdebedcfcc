"""A user's own learner: the one in the manual, and what can go wrong with `module:Class`."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from learners.model import Model
from schemas.errors import PrequentError
from tests.learners.streams import easy_stream, reloaded
from tests.manual import blocks
from tests.program import ROOT
from worker.engine.choice import choose_learner, import_learners, settings_of

(SOURCE,) = blocks(ROOT / "docs" / "learners.md", "python")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def test_the_manuals_learner_runs_and_is_stored_under_its_name(folder):
    (folder / "prior.py").write_text(SOURCE)
    table, stream = {"learner": "prior:Prior", "smoothing": 2}, easy_stream("binary", 50)
    import_learners({"mine": table}, "binary")
    model = Model(choose_learner("mine", table, "binary"), "binary")
    stream.play(model)

    stored = settings_of(model.learner)
    assert stored["learner"] == "prior:Prior"
    memos = stream.play(reloaded(model, Model(choose_learner("mine", stored, "binary"), "binary")))
    positives = stream.labels.sum() + np.cumsum(stream.labels) - stream.labels
    assert_allclose(stream.probabilities(memos)[:, 1], (positives + 2) / (np.arange(50, 100) + 4))


def test_a_stored_name_imports_nothing(folder):
    (folder / "unasked.py").write_text(SOURCE)
    stored = {"learner": "unasked:Prior"}
    with pytest.raises(PrequentError, match="only if the configuration names it"):
        choose_learner("mine", stored, "binary")
    assert "unasked" not in sys.modules


@pytest.mark.parametrize(
    ("reference", "source", "message"),
    [
        ("./path.py:Prior", None, "a module's name and not a path"),
        ("nowhere.deep:Prior", None, "there is no module nowhere.deep: .* PYTHONPATH"),
        ("needy:Prior", "import absent_library", "raised ModuleNotFoundError: .*absent_library"),
        ("broken:Prior", "1 / 0", "raised ZeroDivisionError"),
        ("empty:Prior", "", "empty has no Prior"),
        ("plain:Prior", "class Prior: ...", "must be a subclass of learners.contract.Learner"),
        ("bare:Prior", SOURCE.replace("def allocate", "def build"), "must define allocate"),
        ("silent:Prior", SOURCE.replace("@learns(PriorState)", ""), "does not compile"),
    ],
    ids=["path", "no-module", "no-dependency", "raises", "no-class", "not-a-learner", "no-allocate", "no-learn"],
)
def test_says_what_is_wrong(folder, reference, source, message):
    if source is not None:
        (folder / f"{reference.partition(':')[0]}.py").write_text(source)
    with pytest.raises(PrequentError, match=rf"models\.mine\.learner .*{message}"):
        import_learners({"mine": {"learner": reference}}, "binary")
