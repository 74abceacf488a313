"""`tocsin watch import`: watches for cron jobs, systemd timers and Healthchecks' checks."""
