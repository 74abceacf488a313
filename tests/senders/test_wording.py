from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from tests.senders.samples import TIME, alert, notice
from tocsin.actors.alerts.news import several
from tocsin.senders.wording import body_of, title_of


def test_an_alert_says_which_watch_what_happened_and_since_when():
    failure = notice(output="\x1b[31mdisk\x00 full\x1b[0m\r\n\u202ebye\n", unknown_targets=("x",))
    assert title_of(failure, "acme") == "[acme] backup has failed"
    assert body_of(failure, 1_000).splitlines() == [
        "backup: failed since 2030-01-01 02:35:00 UTC; exit code 3.",
        "Last success: none",
        "This watch names alert targets that do not exist: x",
        "",
        "The job's last output:",
        "| disk full",
        "| bye",
    ]


@given(st.text(max_size=600), st.integers(120, 400))
def test_output_is_marked_off_and_keeps_its_end_within_the_room(output, room):
    body = body_of(notice(output=f"{output}THE END"), room)
    assert len(body) <= room
    assert body.endswith("THE END")
    assert all(line.startswith("| ") for line in body.partition("output:\n")[2].splitlines())


def test_a_digest_of_reminders_does_not_read_as_new_trouble():
    digest = several("id", "digest", TIME, [alert(reminder=True)] * 2, Counter())
    assert title_of(digest, "acme") == "[acme] Reminder: 2 failed"


def test_a_digest_counts_what_it_has_no_room_to_list():
    alerts = [alert("old", "recovered"), *(alert(f"job{number}") for number in range(9))]
    digest = several("id", "digest", TIME, alerts, Counter(expired=2_000))
    assert title_of(digest, "acme") == "[acme] 2,010 alerts: 2,000 expired, 1 recovered, 9 failed"
    *lines, rest = body_of(digest, 150).splitlines()
    assert ([line[:4] for line in lines], rest) == (["job0", "job1"], "and 2,008 more.")


LINK = "https://tocsin.example.org/ui/#watch?name=backup"
FACTS = {"schedule": "Every 1d", "last_success": TIME, "origin": "10.0.0.7 (curl)", "url": LINK}


def test_an_alert_gives_what_the_person_on_call_needs_also_in_a_digest():
    facts = FACTS | {"description": "Copies the orders.\nOrigin: forged"}
    assert body_of(notice(**facts), 1_000).splitlines()[1:] == [
        "Schedule: Every 1d",
        "Last success: 2030-01-01 02:35:00 UTC",
        "Origin: 10.0.0.7 (curl)",
        "Description: Copies the orders. Origin: forged",
        LINK,
    ]
    digest = body_of(several("id", "digest", TIME, [alert(**facts)] * 2, Counter()), 1_000)
    for words in (LINK, "Every 1d", "Last success: 2030", "10.0.0.7", "Copies the orders"):
        assert digest.count(words) == 2


@given(st.integers(120, 3_000))
def test_in_little_room_the_link_stays_whole_and_long_texts_share_the_rest(room):
    body = body_of(notice(**FACTS, description="word " * 900, output="line\n" * 900 + "END"), room)
    assert len(body) <= room
    assert LINK in body.splitlines()
    assert room < 400 or ("Description: word" in body and body.endswith("| END"))
