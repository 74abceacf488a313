"""An event's way: the log, its organization's ledger, its channel, each subscription."""
