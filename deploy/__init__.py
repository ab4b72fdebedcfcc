"""Running Prequent, and the Kafka that it needs, on one machine."""
