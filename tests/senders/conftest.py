import os

import pytest

from tests.support.receivers import HttpReceiver


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [each for each in os.environ if each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def receiver():
    with HttpReceiver() as receiver:
        yield receiver
