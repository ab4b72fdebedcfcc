import re
import subprocess
import sys
import zipfile
from pathlib import Path

import msgspec

from schemas.config import Config, load_config
from worker.rehearsal import check_settings

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_module_and_the_program(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
        entry_points = wheel.read(next(name for name in wheel.namelist() if name.endswith("entry_points.txt")))
    sources = (path for package in ("learners", "schemas", "worker") for path in (ROOT / package).rglob("*"))
    assert packed == {path.relative_to(ROOT).as_posix() for path in sources if path.is_file() and path.suffix != ".pyc"}
    assert b"prequent = worker.cli:main" in entry_points


def test_the_configurations_that_we_show_are_valid(tmp_path):
    (shown := tmp_path / "fraud.toml").write_text(
        re.findall(r"```toml\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[0]
    )
    for path, name in ((shown, "fraud"), (ROOT / "deploy" / "example.toml", "example")):
        check_settings(config := load_config(path))
        assert config.name == name


def test_every_setting_is_documented():
    manual, keys = (ROOT / "docs" / "configuration.md").read_text(), []
    for field in msgspec.inspect.type_info(Config).fields:
        inner = getattr(field.type, "fields", ())
        keys += [f"`{field.name}.{each.name}`" for each in inner] or [field.name]
    assert [key for key in keys if key not in manual] == []
