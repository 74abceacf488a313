"""Watches for the jobs of cron and systemd."""
