"""The operator's routes, under /v1/admin."""
