import pytest

from tests.actors.alerts.desk import Desk


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
