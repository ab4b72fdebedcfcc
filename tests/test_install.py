import subprocess
import sys
import zipfile

from tests.program import ROOT


def test_the_wheel_holds_every_module_and_the_program(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
        entry_points = wheel.read(next(name for name in wheel.namelist() if name.endswith("entry_points.txt")))
    sources = (path for package in ("learners", "schemas", "worker") for path in (ROOT / package).rglob("*"))
    assert packed == {path.relative_to(ROOT).as_posix() for path in sources if path.is_file() and path.suffix != ".pyc"}
    assert b"prequent = worker.cli:main" in entry_points
