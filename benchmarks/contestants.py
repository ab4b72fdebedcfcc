"""Who runs, and the command that starts each."""

import argparse
import hashlib
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

PREQUENT = [sys.executable, "-m", "worker"]
_PEERS = Path(__file__).with_name("peers")
_ENVIRONMENTS = _PEERS.parent.parent / ".peers"


class Contestant(NamedTuple):
    peer: str = ""
    """A module of `benchmarks.peers` and its arguments. Without one, it is Prequent."""
    learner: str = "linear"
    wire: str = "msgpack"

    def command(self) -> list[str]:
        if not self.peer:
            return [*PREQUENT, "run"]
        module, *arguments = self.peer.split()
        return [_interpreter(module), "-m", f"benchmarks.peers.{module}", *arguments]


CONTESTANTS = {
    "linear": Contestant(),
    "linear-json": Contestant(wire="json"),
    "default": Contestant(learner="auto"),
    "river": Contestant("river_loop logistic"),
    "river-forest": Contestant("river_loop forest"),
    "wabbit": Contestant("wabbit_loop"),
    "quix": Contestant("quix_app 1000"),
    "quix-100ms": Contestant("quix_app 100"),
    "quix-25ms": Contestant("quix_app 25"),
    "faust": Contestant("faust_app"),
    "client": Contestant("client"),
}


def add_choice(parser: argparse.ArgumentParser, default: list[str]) -> None:
    parser.add_argument("--only", nargs="+", choices=CONTESTANTS, default=default, help="the contestants")
    parser.add_argument("--partitions", type=int, default=4)


def _interpreter(module: str) -> str:
    """Ours, or that of an environment which is made on first use from the peer's requirements."""
    if not (requirements := _PEERS / f"{module}.txt").exists():
        return sys.executable
    home = _ENVIRONMENTS / f"{module}-{hashlib.sha256(requirements.read_bytes()).hexdigest()[:8]}"
    python, installed = str(home / "bin" / "python"), home / "installed"
    if not installed.exists():
        print(f"installing {requirements.name} in {home}", file=sys.stderr)
        for step in (
            ["venv", "--allow-existing", "--python", sys.executable, str(home)],
            ["pip", "install", "--compile-bytecode", "--python", python, "--requirement", str(requirements)],
        ):
            if subprocess.run([sys.executable, "-m", "uv", "--quiet", *step]).returncode:
                sys.exit(f"uv could not install {requirements}; its output is above.")
        installed.touch()
    return python
