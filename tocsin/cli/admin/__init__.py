"""The commands of an operator, on a data directory or through the admin API."""
