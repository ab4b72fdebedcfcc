"""Reading a configuration, and what is said about a wrong one."""

import re

import pytest

from schemas.config import load_config
from schemas.durations import duration_ms
from schemas.errors import PrequentError
from worker.rehearsal import check_settings

MINIMAL = {
    "name": '"fraud"',
    "task": '"binary"',
    "kafka.bootstrap.servers": '"kafka:9092"',
    "features.topic": '"payments"',
    "labels.topic": '"chargebacks"',
    "join.timeout": '"1d"',
}


@pytest.fixture
def load(tmp_path):
    def load_with(changes):
        path = tmp_path / "prequent.toml"
        path.write_text("".join(f"{key} = {value}\n" for key, value in (MINIMAL | changes).items() if value))
        return load_config(path)

    return load_with


def test_the_defaults(load):
    config = load({})
    assert config.kafka_properties == {"bootstrap.servers": "kafka:9092"}
    assert config.output_topics == ("fraud.predictions", "fraud.metrics", "fraud.dead-letters", "fraud.state")
    assert (config.join.life_ms, config.metrics.window_size) == (86_400_000, (10_000, None))
    assert (config.start_at, config.features.format, list(config.models)) == ("earliest", "msgpack", ["main"])


@pytest.mark.parametrize("key", list(MINIMAL))
def test_a_missing_setting_is_named(load, key):
    with pytest.raises(PrequentError, match=key.removeprefix("kafka.")):
        load({key: None})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"join.timout": '"1d"'}, 'Unknown setting "join.timout". Did you mean "timeout"?'),
        ({"lables.id": '"a"'}, 'Unknown setting "lables". Did you mean "labels"?'),
        ({"metrics.zzz": "1"}, "Choose from: interval, window."),
        ({"task": '"Binary"'}, 'task cannot be "Binary". Did you mean "binary"?'),
        ({"predictions.format": '"avro"'}, "must set registry.url"),
        ({"features.format": '"jsno"'}, 'Did you mean "json"?'),
        ({"predictions.format": '"jsno"'}, 'predictions.format cannot be "jsno". Did you mean "json"?'),
        ({"models.main.learner": '"liner"'}, 'models.main.learner cannot be "liner". Did you mean "linear"?'),
        (
            {"models.main.learner": '"linear"', "models.main.optimiser": '"sgd"'},
            'Unknown setting "models.main.optimiser". Did you mean "optimizer"?',
        ),
        ({"models.main.learner": '"linear"', "models.main.l2": "-1"}, "models.main.l2: Expected"),
        ({"features.ignore": "3"}, "features.ignore: Expected"),
        ({"join.timeout": "30"}, "join.timeout: 30 is not a duration"),
        ({"join.grace": '"soon"'}, "join.grace: 'soon' is not a duration"),
        ({"metrics.window": "0"}, "metrics.window must be 1 to 1,000,000 rows"),
        ({"start": '"yesterday"'}, "start cannot be 'yesterday'"),
        ({"labels.constant": "true"}, "labels.constant needs join.default_label"),
        ({"labels.constant": "true", "labels.value": '"a"'}, "exclude each other"),
        ({"labels.positive": '"a"', "task": '"regression"'}, "labels.positive applies only"),
        ({"labels.topic": '"payments"'}, "must be two topics"),
        ({"labels.topic": '"fraud.state"'}, "neither an output"),
        ({"labels.id": '"label"'}, '"label" cannot be the id and another field too'),
        ({"name": '"${PREQUENT_TEST_UNSET}"'}, "name needs the environment variable PREQUENT_TEST_UNSET"),
        ({"name": "fraud"}, "is not valid TOML"),
    ],
)
def test_a_wrong_setting_is_explained(load, changes, message):
    with pytest.raises(PrequentError, match=re.escape(message)):
        check_settings(load(changes))


def test_a_missing_file_is_explained(tmp_path):
    with pytest.raises(PrequentError, match="Cannot read"):
        load_config(tmp_path / "absent.toml")


def test_values_of_any_type_come_from_the_environment(load, monkeypatch):
    for name, value in {"SECRET": "a${b}", "ROWS": "50", "KEEP": "false", "EMPTY": ""}.items():
        monkeypatch.setenv(name, value)
    config = load(
        {
            "kafka.sasl.password": '"${SECRET}-$${SECRET}"',
            "batch_records": '"${ROWS}"',
            "metrics.window": '"${ROWS}"',
            "dead_letters.include_record": '"${KEEP}"',
            "features.ignore": '["${EMPTY:-card}"]',
        }
    )
    assert config.kafka_properties["sasl.password"] == "a${b}-${SECRET}"
    assert (config.batch_records, config.metrics.window_size) == (50, (50, None))
    assert (config.dead_letters.include_record, config.features.ignore) == (False, ("card",))


@pytest.mark.parametrize("start", ["1970-01-02", '"1970-01-02T00:00:00Z"', "1970-01-02T01:00:00+01:00"])
def test_start_may_be_a_time(load, start):
    assert load({"start": start}).start_at == 86_400_000


@pytest.mark.parametrize(
    ("text", "expected"), [("250ms", 250), ("1.5s", 1500), ("1h30m", 5_400_000), (" 1w 1d ", 691_200_000), ("0s", 0)]
)
def test_durations(text, expected):
    assert duration_ms(text, "join.timeout") == expected


@pytest.mark.parametrize("text", ["", "5", "-1s", "1y", "s", "1h 30", "36501d"])
def test_what_is_not_a_duration(text):
    with pytest.raises(PrequentError, match=r"^join\.timeout: "):
        duration_ms(text, "join.timeout")
