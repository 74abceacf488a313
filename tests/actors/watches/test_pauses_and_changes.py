import pytest

from tests.actors.watches.job import Job, ms


def test_a_paused_watch_raises_nothing_and_resuming_restarts_expire():
    job = Job(expire=60)
    job.pause()
    job.beat()
    job.wait("1d")
    assert (job.state, job.deadline) == ("paused", None)
    job.resume()
    job.wait(59.999)
    assert (job.state, job.events()) == ("running", [])
    job.wait(0.001)
    assert job.events() == ["expired"]


def test_a_timed_pause_ends_by_itself_and_forgives_its_slots():
    job = Job(cron="0 * * * *")
    job.pause("3h")
    job.wait_until("2026-01-05T16:04")
    assert (job.state, job.deadline) == ("new", ms("2026-01-05T16:05"))


def test_a_short_pause_leaves_the_coming_slot():
    job = Job(every="1h")
    due = job.deadline
    job.pause("10m")
    job.wait("20m")
    assert job.deadline == due


def test_a_failure_during_a_pause_is_announced_on_resuming():
    job = Job(every="1h")
    job.pause()
    job.fail()
    assert (job.state, job.events()) == ("paused", [])
    job.resume()
    assert job.events() == ["failed"]


def test_resuming_closes_the_trouble_that_it_forgives():
    job = Job(expire="1h")
    job.wait("2h")
    job.pause()
    job.resume()
    assert (job.state, job.events()) == ("new", ["expired", "recovered"])


def test_a_slot_that_was_missed_before_a_pause_is_not_forgiven():
    job = Job(cron="@monthly")
    job.wait("30d")
    job.pause("2h")
    job.wait("1d")
    assert (job.state, job.events()) == ("missed", ["missed"])
    job.finish()
    assert job.events() == ["recovered"]


def test_a_pause_neither_clears_nor_repeats_a_failure():
    job = Job(every="1h")
    job.fail()
    job.pause()
    job.resume()
    assert (job.state, job.events()) == ("failed", ["failed"])


def test_a_run_that_hung_through_a_pause_is_overdue_at_once():
    job = Job(retire=60)
    job.start()
    job.pause()
    job.down_for("1h")
    job.resume()
    job.wait(0)
    assert job.events() == ["started", "overdue"]


def test_resuming_a_watch_that_is_not_paused_changes_nothing():
    job = Job(expire=60)
    job.wait(60)
    before = job.status
    job.resume()
    assert job.status == before


def test_a_change_keeps_the_state_and_the_deadlines_of_unchanged_rules():
    job = Job(every="1h")
    job.finish()
    due = job.deadline
    job.wait("30m")
    job.change(every="1h", retire="2h", tags=("db",))
    assert (job.state, job.deadline, job.events()) == ("idle", due, ["finished"])


def test_a_new_schedule_counts_from_the_change():
    job = Job(every="1d")
    job.wait("5h")
    job.change(every="1h")
    assert job.deadline == job.now + 65 * 60_000


def test_a_shorter_expire_counts_from_the_last_beat():
    job = Job(expire="1h")
    job.beat()
    job.wait("10m")
    job.beat()
    job.wait(30)
    job.change(expire=60)
    assert job.deadline == job.now + 30_000


def test_trouble_outlasts_a_change_until_its_rule_is_dropped():
    job = Job(expire=60)
    job.wait(60)
    job.change(expire="1d")
    assert (job.state, job.events()) == ("expired", ["expired"])
    job.change(retire="1d")
    assert (job.state, job.events()) == ("new", ["recovered"])


def test_a_job_that_only_posts_can_be_given_a_schedule():
    job = Job(expire="2h")
    job.beat()
    job.wait("1h")
    job.change(every="1h")
    job.wait("1h")
    job.beat()
    assert (job.state, job.events()) == ("idle", ["started", "finished"])


def test_one_signal_ends_missed_after_a_change_of_schedule():
    job = Job(cron="@hourly")
    job.wait("2h")
    job.change(cron="@daily")
    assert job.state == "missed"
    job.finish()
    assert (job.state, job.status.slot_ms) == ("idle", ms("2026-01-06T00:00"))


def test_a_new_rule_that_is_already_broken_does_not_wait_as_after_an_outage():
    job = Job(expire="1d")
    job.down_for("1h")
    job.change(expire=60)
    job.wait(0)
    assert job.events() == ["expired"]


def test_on_demand_ends_an_expiry_between_runs():
    job = Job(expire=60)
    job.finish()
    job.wait("1h")
    job.change(expire=60, on_demand=True)
    assert (job.state, job.events()) == ("idle", ["finished", "expired", "recovered"])


@pytest.mark.parametrize("own", [None, "1h"])
def test_no_pause_or_resume_by_tag_shortens_a_watchs_own(own):
    job = Job(expire=60)
    job.pause(own)
    until = job.status.paused_until_ms
    job.pause(2, tag="db")
    job.wait(10)
    job.pause(tag="db")
    job.resume(tag="db")
    assert (job.state, job.status.paused_until_ms) == ("paused", until)


def test_a_watch_is_paused_until_the_last_of_its_pauses_ends():
    job = Job(expire=60)
    job.pause("1h", tag="db")
    job.pause("2h", tag="eu")
    job.pause(2)
    job.wait("90m")
    job.resume(tag="db")
    assert job.state == "paused"
    job.wait("30m")
    assert (job.state, job.deadline) == ("new", job.now + 60_000)


def test_a_watchs_own_resume_ends_every_pause():
    job = Job(expire=60)
    job.pause(tag="db")
    job.pause()
    job.resume()
    assert job.state == "new"


def test_a_tags_pause_goes_with_the_tag():
    job = Job(expire=60, tags=("db", "eu"))
    job.pause(tag="db")
    job.wait("1h")
    job.change(expire=60, tags=("db",))
    assert job.state == "paused"
    job.change(expire=60)
    assert (job.state, job.deadline) == ("new", job.now + 60_000)


def test_a_run_that_died_in_a_pause_and_was_followed_by_a_success_raises_nothing():
    job = Job(every="1h")
    job.pause()
    job.start("killed")
    job.wait("10m")
    job.finish("next")
    job.resume()
    job.wait("30m")
    assert (job.state, job.events()) == ("idle", [])
