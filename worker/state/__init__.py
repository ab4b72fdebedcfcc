"""A partition's state as records of a compacted topic: a log of segments, plus a snapshot."""
