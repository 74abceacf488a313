"""Healthchecks' forms, translated onto watches."""
