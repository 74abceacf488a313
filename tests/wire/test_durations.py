from datetime import timedelta

import pytest

from tocsin.wire.durations import format_duration, parse_duration, to_seconds

FORMS = {
    5400: "5400|90m|1h30m|1h 30m|90 min|1H30M|1.5 Hours| 1 hr,\t30 mins |1 hour and 30 minutes"
    "|90\u00a0min|1:30:00|PT1H30M|1h30m0s",
    0.6: "0.6|.6s|0.01m|0.01 min|600ms",
    1_209_600: "14d|2w|2 weeks|1w 7d|P14D",
    0: "0|0s|0 min",
}


@pytest.mark.parametrize("seconds", FORMS)
def test_every_form_gives_the_same_seconds(seconds):
    forms = [*FORMS[seconds].split("|"), format_duration(seconds)]
    assert {form: parse_duration(form) for form in forms} == dict.fromkeys(forms, seconds)


@pytest.mark.parametrize(
    ("texts", "advice"),
    [
        ("1M|3 M", "minutes or months"),
        ("1mo|2 months|1y|1 Year 2d|P1M|P1Y", "write days"),
        ("1:30|00:05", "hours or minutes"),
        ("|h|-5|-5m|+5m|1h -5m|-PT5M|nan|inf|1e3|1_000|1.2.3s|1,5h|1h30|5 5|1h1h", "write seconds"),
        ("\u0665m|5 parsecs|1:99:00|9999999999w|" + "1h " * 10_000, "write seconds"),
    ],
    ids=lambda it: it[:12],
)
def test_what_could_be_misread_is_refused_with_advice(texts, advice):
    for text in texts.split("|"):
        with pytest.raises(ValueError, match=advice):
            parse_duration(text)


def test_a_caller_may_give_seconds_text_or_a_timedelta():
    assert {to_seconds(each) for each in (90, 90.0, "1m 30s", timedelta(minutes=1.5))} == {90}
