from tests.http.front.conftest import express, nothing_is_logged

__all__ = ["express", "nothing_is_logged"]
