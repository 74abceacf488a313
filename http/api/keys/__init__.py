"""The key API: heartbeats and checks."""
