"""The commands for watches and their alerts."""
