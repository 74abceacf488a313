"""The fuzz targets without a fuzzer: on their seeds, whole and cut short."""

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds(name):
    open_target, seeds = TARGETS[name]
    with open_target() as target:
        for data in [b"", *seeds, *(seed[:-9] for seed in seeds[:4])]:
            target(data)
