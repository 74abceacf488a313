"""The fuzz targets without a fuzzer: on their seeds, and on inputs that once broke them."""

import pytest

from tests.fuzz.targets import TARGETS

FOUND = {"log": [], "key": [], "lane": []}


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds(name):
    open_target, seeds = TARGETS[name]
    with open_target() as target:
        for data in [b"", *seeds[:4], *(seed[:-9] for seed in seeds[:4]), *FOUND[name]]:
            target(data)
