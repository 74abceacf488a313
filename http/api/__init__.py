"""Each operation: decode, authorize, send a message, encode. None knows which way it came in."""
