"""`/metrics`: what the parts count anyway, read when Prometheus asks."""
