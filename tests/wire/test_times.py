"""Times, as people and their tools write them."""

import pytest

from tocsin.wire.times import format_time, parse_rfc_3339, read_time

ONLY_ISO = [
    "2040-01-31T12:00:00+0000",
    "2040-01-31T13:30:00.000+0130",
    "2040-01-31 07:00:00-05",
    "2040-01-31 13:00:00 +0100",
    "2040-01-31 12:00:00 UTC",
    "2040-01-31T12:00:00,000000000+00:00",
    "2040-01-31T12:00Z",
    "20400131T120000Z",
    " 2040-01-31T12:00:00Z\n",
]


@pytest.mark.parametrize("text", ["2040-01-31t12:00:00z", "2040-01-31T11:59:60Z", *ONLY_ISO])
def test_any_spelling_of_a_time_with_a_zone_is_read(text):
    assert format_time(read_time("until", text)) == "2040-01-31T12:00:00.000Z"


def test_the_key_api_takes_only_rfc_3339():
    assert {parse_rfc_3339(text) for text in ONLY_ISO} == {None}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "2040-01-31",
        "2040-01-31T12:00:00",
        "2040-01-31 12:00:00 CST",
        "2040-02-30T12:00:00+0000",
        "01/02/2040 12:00Z",
        "0001-01-01T00:00:00+0100",
        "9999-12-31T23:59:59-0100",
        "2211624000",
    ],
)
def test_what_is_no_one_moment_is_refused_by_its_field(text):
    with pytest.raises(ValueError, match="until must be a time with a zone"):
        read_time("until", text)
