"""Has every member of a cluster answer as one server, by taking requests to the leader."""
