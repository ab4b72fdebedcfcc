import re
import tomllib

import msgspec
import pytest

from schemas.config import Config, load_config
from tests.broker.deployment import toml
from tests.manual import PAGES, README, blocks
from tests.program import ROOT, succeeds
from tests.tables import drifting_rows, write_csv
from worker.rehearsal import check_settings

EXAMPLES = {f"{page.stem}-{at}": text for page in PAGES for at, text in enumerate(blocks(page, "toml"))}
EXAMPLES["example.toml"] = (ROOT / "deploy" / "example.toml").read_text()


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
def test_an_example_is_valid_in_the_first_configuration(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in re.findall(r"\$\{(\w+)\}", example):
        monkeypatch.setenv(variable, "anything")
    (tmp_path / "prior.py").write_text(blocks(ROOT / "docs" / "learners.md", "python")[0])
    monkeypatch.syspath_prepend(tmp_path)
    if "history.model" in example:
        history = write_csv(tmp_path / "history.csv", drifting_rows(50))
        succeeds("backtest", history, "--learner", "linear", "--save", "history.model")
    settings = tomllib.loads(blocks(README, "toml")[0]) | tomllib.loads(example)
    (path := tmp_path / "shown.toml").write_text("".join(f"{key} = {toml(value)}\n" for key, value in settings.items()))
    check_settings(config := load_config(path))
    assert config.name == settings["name"]


def test_every_setting_is_documented():
    manual, keys = (ROOT / "docs" / "configuration.md").read_text(), []
    for field in msgspec.inspect.type_info(Config).fields:
        inner = getattr(field.type, "fields", ())
        keys += [f"`{field.name}.{each.name}`" for each in inner] or [field.name]
    assert [key for key in keys if key not in manual] == []
