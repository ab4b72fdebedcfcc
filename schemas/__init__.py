"""Events, outputs and configuration as types, and their codecs."""
