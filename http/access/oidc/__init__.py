"""Tokens that an OpenID Connect provider signed. `settings` and `rules` load no joserfc."""
