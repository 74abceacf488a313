"""Tokens that an OpenID Connect provider signed. Only `keys` and `verifier` load joserfc."""
