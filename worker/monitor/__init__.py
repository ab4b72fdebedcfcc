"""The monitor: a Faust app that adds up the metrics topic and serves it as a live page and as JSON."""
