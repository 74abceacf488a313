import pytest

from tocsin.actors.watches.rules import Rules, read_rules
from tocsin.wire.watches import WatchRules

NOW = 1_800_000_000_000


def test_rules_as_people_write_them():
    body = WatchRules(cron=" 0\t3  * * mon ", expire="1.5m", retire=90, tags=("a", "b", "a"))
    assert read_rules(body, NOW) == Rules(
        expire_ms=90_000, retire_ms=90_000, cron="0 3 * * mon", tags=("a", "b")
    )


@pytest.mark.parametrize(
    ("cron", "timezone", "zone"),
    [
        ("0 21 1 * *", "utc", "UTC"),
        ("0 21 1 * *", "Z", "UTC"),
        ("0 21 1 * *", " EUROPE/oslo ", "Europe/Oslo"),
        ("0 21 1 * *", "america/new york", "America/New_York"),
        ("CRON_TZ=Europe/Oslo 0 21 1 * *", None, "Europe/Oslo"),
        ("TZ=asia/tokyo\n0 21 1 * *", None, "Asia/Tokyo"),
        (' cron_tz = "Asia/Tokyo"  0 21 1 * *', "asia/tokyo", "Asia/Tokyo"),
    ],
)
def test_a_zone_gets_its_proper_name(cron, timezone, zone):
    rules = read_rules(WatchRules(cron=cron, timezone=timezone), NOW)
    assert (rules.cron, rules.timezone) == ("0 21 1 * *", zone)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"grace": 5}, "at least one"),
        ({"expire": 0}, "expire must be"),
        ({"expire": -1}, "expire must be"),
        ({"every": 1e300}, "every must be"),
        ({"every": 60, "grace": 0}, "grace must be"),
        ({"retire": "soon"}, "retire: 'soon' is not a duration"),
        ({"every": 60, "cron": "@daily"}, "not both"),
        ({"every": 60, "timezone": "UTC"}, "only to cron"),
        ({"every": 60, "on_demand": True}, "without a schedule"),
        ({"expire": 60, "from_finish": True}, "needs a schedule"),
        ({"retire": 60, "min_duration": "1m"}, "less than retire"),
        ({"every": 60, "start_keywords": [str(n) * 200 for n in range(6)]}, "1000 characters"),
        ({"cron": ""}, "five fields"),
        ({"cron": "@reboot"}, "five fields"),
        ({"cron": "0 0 3 * * *"}, "five fields"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 0 31 2 *"}, "bad day-of-month"),
        ({"cron": "0 0 */31 2 1#5"}, "never due"),
        ({"cron": "0 0 * * 1,5L/2"}, "bad day-of-week"),
        ({"cron": "@daily", "timezone": "Europe"}, "'Europe' is unknown"),
        ({"cron": "@daily", "timezone": "../UTC"}, "unknown"),
        ({"cron": "CRON_TZ=Mars/Olympus @daily"}, "'Mars/Olympus' is unknown"),
        ({"cron": "CRON_TZ= @daily"}, "five fields"),
        ({"cron": "TZ=Europe/Oslo @daily", "timezone": "UTC"}, "give one"),
        ({"cron": "@every 5m"}, "give it as every"),
        ({"cron": "0 25-2 * * *"}, "bad hour"),
        ({"cron": "0 22-2/0 * * *"}, "bad hour"),
        ({"cron": "0 0 5-0 * *"}, "bad day-of-month"),
        ({"cron": "0 0 * * monster"}, "bad day-of-week"),
        ({"cron": "* 2 * 3 0#2", "timezone": "America/New_York"}, "never due"),
        ({"cron": "@daily", "timezone": ""}, "unknown"),
    ],
)
def test_bad_rules_are_refused_with_their_cause(body, cause):
    with pytest.raises(ValueError, match=cause):
        read_rules(WatchRules(**body), NOW)
