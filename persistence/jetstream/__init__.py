"""A NATS JetStream stream as a numbered sequence of byte strings."""
