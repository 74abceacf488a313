"""`tocsin serve` and its options."""
