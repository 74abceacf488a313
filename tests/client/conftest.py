from tests.client.fixtures import *  # noqa: F403
