import json
import tomllib

import msgspec
import pytest
from jsonschema import Draft202012Validator

from schemas.config import Config, Join, Predictions
from schemas.outputs import Notice
from schemas.published import published
from schemas.registry.writing import prediction_encoder
from tests.manual import blocks
from tests.program import ROOT
from tests.worker.engine.driver import Driver
from worker.engine.blobs import blobs
from worker.engine.decoding import EventDecoder, LabelDecoder
from worker.engine.reports import reports_of


def validator(name):
    schema = json.loads((ROOT / "docs/schemas" / f"{name}.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_files_are_current():
    files = {path.name: path.read_text() for path in (ROOT / "docs/schemas").glob("*.json")}
    assert files == published(), "run: python -m schemas.published docs/schemas"


def test_the_example_and_the_manuals_configurations_validate():
    shown = [text for page in ("events.md", "configuration.md") for text in blocks(ROOT / "docs" / page, "toml")]
    for text in [(ROOT / "deploy/example.toml").read_text(), *shown]:
        validator("configuration").validate({"task": "binary"} | tomllib.loads(text))


@pytest.mark.parametrize(
    ("table", "valid"),
    [({"batch_records": "${BATCH}"}, True), ({"join": {"timeuot": "1d"}}, False), ({"labels": {"format": "x"}}, False)],
)
def test_the_configurations_schema_knows_variables_and_typing_errors(table, valid):
    assert validator("configuration").is_valid({"task": "binary"} | table) == valid


@pytest.mark.parametrize(
    "record",
    [
        {"id": "a", "features": {"x": 1}, "label": True, "weight": 2},
        {"id": 7, "features": {}, "label": "cat", "weight": -1},
        {"id": "", "features": {}, "label": 1},
        {"id": 1.5, "features": {}, "label": 1},
        {"id": 7, "label": None},
    ],
)
def test_the_input_schemas_agree_with_the_decoders(record):
    config = Config("multiclass")
    for name, decode in (("event", EventDecoder(config.features)), ("label", LabelDecoder(config.labels))):
        faults = decode(blobs([None]), blobs([msgspec.msgpack.encode(record)])).faults
        assert validator(name).is_valid(record) == (not faults)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_real_outputs_validate(task):
    models = {"main": {"learner": "linear", "reasons": 2}}
    config = Config(task, join=Join("1d"), predictions=Predictions("json"), models=models)
    driver = Driver(config)
    for number in range(20):
        driver.event(number, 2 * number, x=number % 2).label(number, number % 2, 2 * number + 1)
    driver.read(0), driver.read(1)
    records = list(map(prediction_encoder(config), driver.step().predictions.records()))
    assert len(records) == 20
    for record in records:
        validator("prediction").validate(json.loads(record))
    notice = Notice(event="drift", partition=0, model="main", stream_time_ms=None, labelled=1)
    for record in (*reports_of(driver.partition), notice):
        validator("metrics").validate(json.loads(msgspec.json.encode(record)))
    assert not validator("metrics").is_valid({"kind": "report"})
