"""What the operator does to a data directory: verify, repair, back up, read and prune it."""
