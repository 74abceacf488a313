"""The services that Tocsin is measured against, each on loopback and the servers' core."""
