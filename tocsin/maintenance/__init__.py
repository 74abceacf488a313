"""What the operator does to a data directory: verify, repair, back up, restore and read it."""
