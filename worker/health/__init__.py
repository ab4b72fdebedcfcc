"""What a worker tells an orchestrator and Prometheus about itself."""
