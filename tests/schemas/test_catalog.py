import random
import subprocess
import sys

import pytest

from deploy.local_registry import CUT
from schemas.config import Config, Predictions
from schemas.errors import BadRecordError, PrequentError
from schemas.registry import catalog as catalogs
from schemas.registry.catalog import catalog_of
from schemas.registry.codec import prefix_of
from schemas.registry.writing import prediction_prefix
from tests.program import PATIENCE_S, the_message, wait_until
from tests.registry import flat_schema


def a_record(registry):
    return registry.serializer("avro", "t", flat_schema("avro", "E", {"x": int}))({"x": 1})


@pytest.mark.parametrize("outage", [CUT, 500, 503, 429, 404])
def test_a_registry_that_is_away_is_asked_until_it_answers(registry, outage):
    record, catalog = a_record(registry), catalog_of("avro", registry.settings)
    registry.outage, registry.requests = outage, []
    wait_until(lambda: not catalog.outstanding([record]) or len(registry.requests) >= 3)
    assert catalog.outstanding([record]) == {record[:5]}
    registry.outage = None
    assert catalog.wait_for([record], PATIENCE_S)
    assert catalog.to_msgpack(record) == b"\x81\xa1x\x01"


def test_wrong_credentials_are_named_and_not_shown(registry):
    url = registry.settings["url"].replace("//", "//prequent:wrong-secret@")
    with pytest.raises(PrequentError, match=r"HTTP 401\)\. Check the credentials in \[registry\]") as caught:
        catalog_of("avro", {"url": url}).wait_for([a_record(registry)], PATIENCE_S)
    assert "wrong-secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("change", "cause"), [({"url": "me:secret@127.0.0.1"}, "Invalid url 127.0.0.1"), ({"tls": 1}, "properties: tls")]
)
def test_bad_settings_are_refused_at_once(registry, change, cause):
    with pytest.raises(PrequentError, match=rf"\[registry\] settings are not valid: .*{cause}"):
        catalog_of("avro", registry.settings | change)


def test_numbers_may_be_text_and_keys_unquoted(registry):
    nested = {"basic": {"auth": {"user": {"info": registry.settings["basic.auth.user.info"]}}}}
    catalog = catalog_of("avro", {"url": registry.settings["url"], "timeout": "30"} | nested)
    assert catalog.wait_for([a_record(registry)], PATIENCE_S)


def test_an_id_that_appears_just_after_it_was_denied_is_found(registry, monkeypatch):
    monkeypatch.setattr(catalogs, "CONFIRM_S", PATIENCE_S)
    catalog = catalog_of("avro", registry.settings)
    wait_until(lambda: catalog.outstanding([prefix_of(1)]) and registry.requests)
    record = a_record(registry)
    assert catalog.outstanding([record])
    monkeypatch.setattr(catalogs, "CONFIRM_S", 0.01)
    monkeypatch.setattr(catalogs, "UNKNOWN_FOR_S", 0)
    assert catalog.wait_for([record], PATIENCE_S) and catalog.to_msgpack(record)


def test_a_flood_of_unknown_ids_costs_few_requests_and_hides_no_new_schema(registry, monkeypatch):
    monkeypatch.setattr(catalogs, "MOST_UNKNOWN", 150)
    monkeypatch.setattr(catalogs, "UNKNOWN_FOR_S", PATIENCE_S)
    draw, catalog = random.Random(0), catalog_of("avro", registry.settings)
    flood = [prefix_of(draw.randrange(2**21, 2**32)) for _ in range(50_000)] + [prefix_of(5)] * 50_000
    assert catalog.wait_for(flood, PATIENCE_S) and not catalog.outstanding(flood)
    assert len(registry.requests) == 2 * (catalogs.FLOOD_IDS + 1)
    with pytest.raises(BadRecordError, match="no schema 5"):
        catalog.to_msgpack(flood[-1])
    record = a_record(registry)
    assert catalog.wait_for([record], PATIENCE_S) and catalog.to_msgpack(record)
    assert catalog.wait_for(map(prefix_of, range(10, 70)), PATIENCE_S)
    assert len(catalog._missed) == 150


def test_a_prediction_schema_that_is_registered_needs_no_right_to_write(registry):
    config = Config("binary", name="job", registry=registry.settings, predictions=Predictions("avro"))
    registry.read_only = True
    with pytest.raises(PrequentError, match=r'under "job\.predictions-value" \(HTTP 403\)'):
        prediction_prefix(config).result(PATIENCE_S)
    registry.read_only = False
    first = prediction_prefix(config).result(PATIENCE_S)
    registry.read_only = True
    assert prediction_prefix(config).result(PATIENCE_S) == first


def test_without_the_extra_the_message_says_what_to_install(registry, tmp_path):
    path = tmp_path / "job.toml"
    path.write_text(f"""name = "job"\ntask = "binary"\njoin.timeout = "1d"\nkafka."bootstrap.servers" = "127.0.0.1:1"
        registry.url = "{registry.settings["url"]}"\nlabels.topic = "l"\nfeatures = {{topic = "f", format = "avro"}}""")
    program = "import sys; sys.modules['fastavro'] = None; from worker.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", program, "run", path], capture_output=True, text=True)
    assert "needs the module fastavro" in the_message(result.returncode, result.stderr)
    assert "[registry]" in result.stderr
