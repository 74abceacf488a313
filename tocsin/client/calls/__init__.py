"""How a call reaches the server: its transport, its retries, and whose answer it is."""
