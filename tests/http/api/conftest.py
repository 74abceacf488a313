from tests.support.calls import acme, server  # noqa: F401
