import lzma

import msgspec
import pytest

from tests.worker.engine.driver import Driver, configure
from tests.worker.state.fixture import TASKS, path_of, predict_again
from worker.state.codec import FORMAT_VERSION


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for name, item in items for at, leaf in leaves(item, f"{path}/{name}").items()}


def assert_reports(driver, stored):
    """A later release may report more, and hold a model in more or fewer bytes."""
    found = leaves(msgspec.to_builtins(driver.reports))
    for at, leaf in leaves(stored).items():
        if not at.endswith("/model_bytes"):
            assert found[at] == (pytest.approx(leaf, rel=1e-6, abs=1e-9) if type(leaf) is float else leaf), at


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_state_opens_and_goes_on(version, task):
    saved = msgspec.msgpack.decode(lzma.decompress(path_of(version).read_bytes()))[task]
    driver = Driver(configure(task, **saved["tables"]))
    driver.state = saved["records"]
    driver.restart()
    assert {key.split(b"/")[0] for key in driver.state} == {b"snapshot", b"merged", b"segment"}
    assert_reports(driver, saved["reports"])
    before = driver.report
    assert before.pending and all(
        before.join[name] for name in ("corrections", "early_labels", "waiting_labels", "unlabelled")
    )

    predict_again(driver, saved)
    assert driver.report.labelled - before.labelled == len(saved["labels"]) + before.join["waiting_labels"]
    assert not driver.dead_letters
    assert_reports(driver, saved["later_reports"])
