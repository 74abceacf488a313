"""The watch API, and each watch's public status."""
