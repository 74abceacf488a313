"""The event log on JetStream: publishes go out to the stream, and the pump brings all back."""
