"""`prequent check`: what would go wrong if a worker started. Nothing here changes the cluster."""
