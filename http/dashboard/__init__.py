"""The dashboard: its files, and the route that tells it whom a token belongs to."""
