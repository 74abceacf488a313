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
        ({"cron": ""}, "five fields"),
        ({"cron": "@reboot"}, "five fields"),
        ({"cron": "0 0 3 * * *"}, "five fields"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 0 31 2 *"}, "bad day-of-month"),
        ({"cron": "0 0 */31 2 1#5"}, "never due"),
        ({"cron": "0 0 * * 1,5L/2"}, "bad day-of-week"),
        ({"cron": "@daily", "timezone": "Europe"}, "'Europe' is unknown"),
        ({"cron": "@daily", "timezone": "../UTC"}, "unknown"),
        ({"cron": "@daily", "timezone": ""}, "unknown"),
    ],
)
def test_bad_rules_are_refused_with_their_cause(body, cause):
    with pytest.raises(ValueError, match=cause):
        read_rules(WatchRules(**body), NOW)
