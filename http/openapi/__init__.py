"""`/openapi.json`: a description of each route, and schemas made from the wire types."""
