"""Job heartbeats and change notifications over HTTP, in one durable process."""

__version__ = "0.2.0"
