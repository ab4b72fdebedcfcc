"""The learners beside their published accuracy: `python -m benchmarks.paper DATA_FOLDER`."""
