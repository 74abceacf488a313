import logging

import pytest


@pytest.fixture(params=[True, False], ids=["express", "no-express"])
def express(request):
    return request.param


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    """What a client does wrong is no fault of the server's, and must not fill its log."""
    yield
    records = [each for each in caplog.get_records("call") if each.levelno >= logging.WARNING]
    assert not records, records[0].exc_text or records[0].getMessage()
