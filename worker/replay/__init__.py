"""Playing a table of labelled rows as events and late labels: into the engine, or into Kafka."""
