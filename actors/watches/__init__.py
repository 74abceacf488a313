"""Watches: rules for one key, and an event for each change of state."""
