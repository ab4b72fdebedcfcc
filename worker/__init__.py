"""The engine, its state, the Kafka runtime and the `prequent` program."""
