"""Measurements on real Kafka. `docs/benchmarks.md` has the method and the current figures."""

import os

# As in the program. Idle threads would go on spinning into whatever is timed next.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
