"""Learners, preprocessing and metrics: numerics with no Kafka, no files and no clock."""
