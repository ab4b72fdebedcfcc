"""The Kafka runtime: clients, topics, reading, restoring and transactions around the engine."""
