"""One partition's work: merge, join, predict, learn and score. No Kafka, no files and no clock."""
