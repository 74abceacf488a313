"""The wiring of `tocsin serve`: settings, the socket, logs and metrics."""
