"""Streams: readers that keep their own place, and are sent events as they come."""
