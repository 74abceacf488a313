from tests.support.calls import acme, admin, server  # noqa: F401
