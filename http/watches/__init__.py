"""The watch API, Healthchecks' form of the signals, and each watch's public status."""
