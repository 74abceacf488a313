"""The two ways in: Quart on Hypercorn for every route, and the express lane for the hot ones."""
