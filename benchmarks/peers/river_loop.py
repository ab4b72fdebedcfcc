"""The plain loop around River: `python -m benchmarks.peers.river_loop logistic|forest CONFIG`."""

import sys

from benchmarks.peers.loop import run
from benchmarks.peers.river_models import Forest, Logistic

if __name__ == "__main__":
    run({"logistic": Logistic, "forest": Forest}[sys.argv[1]])
