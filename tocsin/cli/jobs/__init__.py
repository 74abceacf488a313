"""The commands that jobs call. They run from cron, so they import little."""
