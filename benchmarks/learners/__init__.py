"""The learners alone, with no Kafka: their speed beside other libraries, and how they endure a long stream."""
