"""What every kind of actor shares: mailboxes, shards, timers, persistence and restarts."""
