from tests.support.jetstream import lone_stream, shared_broker, stream  # noqa: F401
