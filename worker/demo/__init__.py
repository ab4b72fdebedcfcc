"""The demo: an embedded broker, a stream with late labels, the worker and its live scores, in one process."""
