"""What a key and its query may look like."""

from datetime import datetime

import pytest

from tocsin.actors.refusals import Forbidden, Invalid
from tocsin.actors.runtime.clock import Clock
from tocsin.http.api.keys.inputs import all_keys, any_key, beat_query, key_query, unguessable

KEY = "7b0e5c1a-93d4-4f6e-a2b8-0c5d9e1f3a47"


def refused(query):
    with pytest.raises(Invalid) as raised:
        key_query(query.encode())
    return raised.value.advice


@pytest.mark.parametrize(
    "text",
    [
        KEY.replace("-", ""),
        f"{{{KEY}}}",
        f"urn:uuid:{KEY}",
        f"{KEY}\n",
        f" {KEY}",
        KEY[:-1],
        KEY.replace("7", "\N{ARABIC-INDIC DIGIT SEVEN}"),
        KEY.replace("a-9", "-a9"),
        "",
    ],
)
def test_a_key_has_exactly_one_form(text):
    with pytest.raises(Invalid, match="not a UUID"):
        any_key(text.encode())
    assert all_keys([KEY, text]) is None


def test_capitals_are_named_as_the_mistake():
    with pytest.raises(Invalid, match=r"capitals.*lower case"):
        any_key(KEY.upper().encode())


@pytest.mark.parametrize("middle", ["1f6e-a2b8", "7f6e-a2b8", "4f6e-72b8", "4f6e-c2b8"])
def test_only_version_4_of_the_usual_variant_may_be_written(middle):
    text = KEY.replace("4f6e-a2b8", middle).encode()
    assert len(any_key(text)) == 16
    with pytest.raises(Forbidden):
        unguessable(any_key(text))


@pytest.mark.parametrize("name", ["expire", "retire"])
def test_a_timeout_is_ascii_digits_within_31_bits(name):
    for text, seconds in {"0": 0, "2147483647": 2**31 - 1, "0" * 5_000 + "7": 7}.items():
        assert getattr(key_query(f"{name}={text}".encode()).check, name) == seconds * 1000
    for text in ["", "-1", "-0", "%2B1", "+1", "1.0", "1e3", "1_0", "1%0A", "%D9%A7", "%C2%B2"]:
        assert refused(f"{name}={text}").startswith(f"{name} must be a whole number")
    for query in [name, f"{name}=2147483648", f"{name}={'9' * 5_000}", f"{name}=1&{name}=1"]:
        assert refused(query).startswith(name)


@pytest.mark.parametrize("text", ["", "201", "500", "0200", "200.0"])
def test_a_status_is_one_of_four(text):
    assert "200, 204, 404 or 409" in refused(f"expire-status={text}")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("expires", "expire"),
        ("Expiry", "expire"),
        ("EXPIRE", "expire"),
        ("retirement", "retire"),
        ("resets", "reset"),
        ("expire_status", "expire-status"),
        ("expired-status", "expire-status"),
        ("missingStatus", "missing-status"),
        ("normal_status", "normal-status"),
    ],
)
def test_a_misspelling_is_refused_with_the_right_spelling(written, meant):
    assert refused(f"{written}=200").endswith(f"write {meant}")


def test_other_parameters_are_ignored():
    assert key_query(b"_=17&_=18&x&%ff=%ff&&expire=5") == key_query(b"expire=5")


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("1700000000", "2023-11-14T22:13:20Z"),
        ("0" * 30 + "60", "1970-01-01T00:01:00Z"),
        ("0", "1970-01-01T00:00:00Z"),
        ("-1", "1969-12-31T23:59:59Z"),
        ("-62135596800", "0001-01-01T00:00:00Z"),
        ("2024-02-29t10:00:00z", "2024-02-29T10:00:00Z"),
        ("2024-02-29T10:00:00.5Z", "2024-02-29T10:00:00.500Z"),
        ("2024-02-29T10:00:00.123456789Z", "2024-02-29T10:00:00.123Z"),
        ("2024-02-29T10:00:00%2B05:30", "2024-02-29T04:30:00Z"),
        ("2024-02-29T10:00:00+05:30", "2024-02-29T04:30:00Z"),
        ("2024-02-29T10:00:00-05:30", "2024-02-29T15:30:00Z"),
        ("2024-02-29%2010:00:00Z", "2024-02-29T10:00:00Z"),
        ("2016-12-31T23:59:60Z", "2017-01-01T00:00:00Z"),
    ],
)
def test_reset_is_unix_seconds_or_rfc_3339(text, meant):
    expected = round(datetime.fromisoformat(meant).timestamp() * 1000)
    assert beat_query(f"reset={text}".encode(), Clock()).reset == expected


@pytest.mark.parametrize(
    "text",
    [
        *["", "NOW", "1.5", "1_000", "%D9%A7", "now&reset=now", "2024-02-29", "20240229T100000Z"],
        *["2024-02-29T10:00:00", "2024-02-29T10:00Z", "2023-02-29T10:00:00Z"],
        *["2024-02-29T24:00:00Z", "2024-02-29T10:00:61Z", "2024-02-29T10:00:00-24:00"],
        *["2024-02-29T10:00:00Z%0A", "0000-12-31T00:00:00Z", "0001-01-01T00:00:00%2B00:01"],
        *["-62135596801", "-" + "9" * 40],
    ],
)
def test_any_other_reset_is_refused(text):
    assert refused(f"reset={text}").startswith("reset ")
