"""An event's way: the log, its organization's idempotency keys, its channel, each subscription."""
