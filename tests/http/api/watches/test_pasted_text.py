"""Text that was copied from a terminal or a script."""

import pytest

KEY = "3f2c8a51-7b0e-4d96-a1c4-5e8f09b7d263"
BARE = KEY.replace("-", "")
GREEN = "\x1b[32mdb \x1b[1;31mmove\x1b[0m \x1b]8;;https://example.org/\x07today\x1b]8;;\x07"


async def test_colour_codes_leave_nothing_in_a_reason_or_a_checks_name(team):
    terms = {"reason": GREEN, "tag": "db", "until": "2040-01-31T12:00:00+0000"}
    silence = await team.expect(201, "POST", "/v1/silences", terms)
    assert (silence["reason"], silence["until"]) == ("db move today", "2040-01-31T12:00:00.000Z")
    check = await team.expect(201, "POST", "/api/v3/checks/", {"name": GREEN})
    assert check["name"] == "db move today"


@pytest.mark.parametrize("form", ["{}", "id={};", "%2F{}", "{}-2040-01"])
async def test_a_key_without_dashes_is_masked_too(team, form):
    other = BARE.replace("3f", "00")
    text = f"{form.format(BARE)} {form.format(BARE.upper())} {other}"
    await team.create(key=KEY, expire=60, description=text)
    shown = await team.colleague(subject="viewer", allow=["inspect"]).watch()
    masked = form.format("x" * 32)
    assert shown["description"] == f"{masked} {masked} {other}"
