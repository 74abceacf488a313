import shutil
from itertools import pairwise

import pytest
import trio
from msgspec.structs import replace

from tests.actors.alerts.desk import HOOK, MAIL, jobs, target
from tests.support.in_process import FillingDisk, running_actors
from tocsin.actors.keys import Beat
from tocsin.actors.runtime.kind import Sweep
from tocsin.actors.watches.messages import Pause, Remove


async def test_trouble_and_recovery_are_each_sent_once(desk, autojump_clock):
    async with desk.open(HOOK, MAIL):
        await desk.put("backup", expire=60, tags=("db",))
        await trio.sleep(100)
        await desk.tell("backup", Beat(None))
        await trio.sleep(30)
        trouble, recovery = (each.alerts[0] for each in desk[HOOK].notices)
        assert (trouble.reason, trouble.tags) == ("no signal came for 1m", ("db",))
        assert trouble.since[:19] == "2030-01-01T00:01:00"
        assert (recovery.reason, recovery.trouble_since) == ("it was expired", trouble.since)
        for each in (HOOK, MAIL):
            heard = desk[each].heard()
            assert heard == [("trouble", "backup expired"), ("recovery", "backup recovered")]
            status = desk.status(each)
            assert (status.health, status.backlog, status.sent) == ("ready", 0, 2)


async def test_healthy_runs_repeated_failures_and_paused_watches_say_nothing(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put(["well", "ill", "paused"], every="1h")
        await desk.tell("paused", Pause())
        for run in range(3):
            await desk.tell(["well", "ill"], Beat(2**60 + run))
            await desk.succeed("well")
            await desk.fail(["ill", "paused"], b"run %d" % run)
            await trio.sleep(5)
        [notice] = desk[HOOK].notices
        [alert] = notice.alerts
        assert (alert.name, alert.exit_code, alert.output) == ("ill", 3, "run 0")
        assert desk.status(HOOK).backlog == 0


async def test_retries_back_off_keep_their_id_and_hold_the_order(desk, autojump_clock, caplog):
    hook = desk[HOOK]
    hook.down = True
    async with desk.open(HOOK):
        await desk.put("job")
        await desk.fail("job")
        await desk.succeed("job")
        await trio.sleep(1_200)
        waits = [round(later - earlier) for (earlier, _), (later, _) in pairwise(hook.attempts)]
        assert waits == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
        assert len({notice.id for _, notice in hook.attempts}) == 1
        status = desk.status(HOOK)
        assert (status.health, status.backlog, status.failed_attempts) == ("failing", 2, 12)
        assert status.last_error == "it answered 503"
        assert caplog.text.count("alert target 'hook' of 'acme' is failing") == 1
        hook.down = False
        await trio.sleep(300)
        assert hook.heard() == [("trouble", "job failed"), ("recovery", "job recovered")]
        assert desk.status(HOOK).health == "ready"


async def test_retry_after_is_heeded(desk, autojump_clock):
    desk[HOOK].down, desk[HOOK].retry_after = True, 90
    async with desk.open(HOOK):
        await desk.put("job")
        await desk.fail("job")
        await trio.sleep(100)
        assert [round(at) for at, _ in desk[HOOK].attempts] == [0, 90]


async def test_a_restart_sends_what_is_owed_under_the_same_id_and_nothing_else(
    desk, autojump_clock
):
    hook = desk[HOOK]
    async with desk.open(HOOK):
        await desk.put(["sent", "owed"])
        await desk.fail("sent")
        await trio.sleep(1)
        await desk.actors.runtime.snapshot()
        hook.down = True
        await desk.fail("owed", b"disk full")
        await trio.sleep(0.5)
    hook.down = False
    for _ in range(2):
        async with desk.open(HOOK):
            await trio.sleep(5)
    _, refused, taken = (notice for _, notice in hook.attempts)
    assert refused == taken
    assert hook.heard() == [("trouble", "sent failed"), ("trouble", "owed failed")]


async def test_an_alarm_raised_before_delivery_has_started_is_sent(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("job", expire=10)
    async with running_actors(desk.folder) as desk.actors:
        desk.actors.alerts.sender_for = desk.__getitem__
        await trio.sleep(20)
        await desk.adopt(HOOK, MAIL)
        assert desk[HOOK].attempts == []
        async with desk.actors.alerts.running():
            await trio.sleep(5)
    assert desk[HOOK].heard() == [("trouble", "job expired")]
    assert desk[MAIL].heard() == [("summary", "job expired")]


async def test_a_new_target_hears_of_present_trouble_once_and_of_no_past(desk, autojump_clock):
    async with desk.open():
        await desk.put(["past", "present", "later"])
        await desk.fail(["past", "present"])
        await desk.succeed("past")
        desk[HOOK].down = True
        await desk.adopt(HOOK)
        await desk.fail("later")
        await trio.sleep(5)
    desk[HOOK].down = False
    for _ in range(2):
        async with desk.open(HOOK):
            await trio.sleep(5)
    assert desk[HOOK].heard() == [("summary", "present failed"), ("trouble", "later failed")]


async def test_a_hung_target_delays_no_other_and_a_new_url_gets_its_backlog(desk, autojump_clock):
    other, mended = target("other", HOOK.url), replace(HOOK, url="http://127.0.0.1/mended")
    desk[HOOK].hung = True
    async with desk.open(HOOK, other):
        await desk.put("job")
        await desk.fail("job")
        await trio.sleep(0.01)
        assert desk[other].heard() == [("trouble", "job failed")]
        await desk.adopt(mended, other)
        assert desk[mended].heard() == [("trouble", "job failed")]


async def test_healthy_runs_do_not_overflow_a_dead_target(desk, autojump_clock):
    desk[HOOK].down = True
    async with desk.open(HOOK, max_backlog=50):
        await desk.put(["ill", *jobs(20)])
        await desk.fail("ill")
        for _ in range(10):
            await desk.tell(jobs(20), Beat(None))
            await desk.succeed(jobs(20))
            await trio.sleep(1)
        desk[HOOK].down = False
        await trio.sleep(30)
        assert desk[HOOK].heard() == [("trouble", "ill failed")]


async def test_output_that_a_receiver_refuses_does_not_block_its_alerts(desk, autojump_clock):
    desk[HOOK].forbidden = "DROP TABLE"
    async with desk.open(HOOK):
        await desk.put(["first", "second"])
        await desk.fail("first", b"DROP TABLE failed")
        await desk.fail("second", b"harmless")
        await trio.sleep(15)
        assert [each.alerts[0].output for each in desk[HOOK].notices] == ["harmless", None]


async def test_a_full_disk_makes_no_alert_repeat_and_loses_none(desk, autojump_clock):
    disk = FillingDisk(desk.folder)
    async with desk.open(HOOK, disk=disk):
        await desk.put(jobs(2))
        desk[HOOK].down = True
        await desk.fail(jobs(2))
        await trio.sleep(0.5)
        disk.full, desk[HOOK].down = True, False
        await trio.sleep(20)
        assert desk.actors.runtime.writable_since is None
        disk.full = False
        await trio.sleep(60)
        assert sorted(desk[HOOK].heard()) == [
            ("trouble", "job0 failed"),
            ("trouble", "job1 failed"),
        ]
        assert desk.status(HOOK).backlog == 0


async def test_watches_use_the_targets_they_name_and_only_their_organizations(
    desk, autojump_clock, caplog
):
    other, foreign = target("other", HOOK.url), target("hook", HOOK.url, "globex")
    choices = {"all": None, "none": (), "one": ("other",), "part": ("other", "x"), "typo": ("x",)}
    async with desk.open(HOOK, other, foreign):
        for name, alerts in choices.items():
            await desk.put(name, alerts=alerts)
        await desk.fail(list(choices))
        await trio.sleep(1)

        def told(target):
            return {n.alerts[0].name: n.alerts[0].unknown_targets for n in desk[target].notices}

        assert told(HOOK) == {"all": (), "typo": ("x",)}
        assert told(other) == {"all": (), "one": (), "part": ("x",), "typo": ("x",)}
        assert told(foreign) == {}
        assert caplog.text.count("names alert targets that do not exist: 'x'") == 1
        assert desk.actors.alerts.statistics().unknown_targets == {"acme": {"x": 2}}
        await desk.tell(["part", "typo"], Remove())
        assert desk.actors.alerts.statistics().unknown_targets == {}


async def test_a_target_named_by_a_watch_in_trouble_is_told_of_it(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("job", alerts=())
        await desk.fail("job")
        await trio.sleep(1)
        await desk.put("job", alerts=("hook",))
        await trio.sleep(60)
        assert desk[HOOK].heard() == [("reminder", "job failed")]


async def test_no_limit_refuses_a_targets_subscription_and_only_removal_ends_it(
    desk, autojump_clock
):
    async with desk.open(HOOK, MAIL, max_subscriptions=1):
        subscriptions = desk.actors.subscriptions
        await desk.actors.runtime.ask(subscriptions, HOOK.id.encode(), Sweep(2**60))
        assert subscriptions.count() == 2
        await desk.adopt(MAIL)
        await desk.put("job")
        await desk.fail("job")
        await trio.sleep(5)
        assert (desk[HOOK].heard(), desk[MAIL].heard()) == ([], [("trouble", "job failed")])
    async with desk.open():
        assert desk.actors.subscriptions.count() == desk.actors.deliveries.count() == 0


async def test_an_alert_that_is_always_refused_holds_up_no_other_watch(desk, autojump_clock):
    desk[HOOK].forbidden = "cursed"
    async with desk.open(HOOK):
        await desk.put(["cursed", "other"])
        await desk.fail("cursed")
        await trio.sleep(520)
        await desk.fail("other")
        await desk.succeed(["cursed", "other"])
        await trio.sleep(12)
        assert desk[HOOK].heard() == [("trouble", "other failed"), ("recovery", "other recovered")]


@pytest.mark.parametrize("cure", ["deletion", "new url", "test"])
async def test_a_target_is_not_failing_once_it_is_mended_or_nothing_is_left_to_send(
    desk, autojump_clock, cure
):
    async with desk.open(MAIL):
        await desk.put("job", remind=100)
        await desk.fail("job")
        await trio.sleep(50)
        desk[MAIL].down = True
        await trio.sleep(600)
        assert desk.status(MAIL).health == "failing"
        if cure == "deletion":
            await desk.tell("job", Remove())
        elif cure == "new url":
            await desk.adopt(replace(MAIL, url="mailto://127.0.0.2"))
        else:
            desk[MAIL].down = False
            await desk.actors.alerts.test(MAIL)
        await trio.sleep(2)
        status = desk.status(MAIL)
        assert (status.health, status.failing_since, status.next_attempt_at) == (
            "ready",
            None,
            None,
        )


async def test_a_target_may_be_removed_while_it_is_being_sent_to(desk, autojump_clock):
    desk[HOOK].seconds = 0.05
    async with desk.open(HOOK):
        await desk.put(jobs(100))
        await desk.fail(jobs(100))
        await trio.sleep(0.05)
        await desk.adopt()
        sent = len(desk[HOOK].attempts)
        await trio.sleep(5)
        assert len(desk[HOOK].attempts) == sent < 100


async def test_delivery_can_stop_and_start_again_in_one_process(desk, autojump_clock):
    async with running_actors(desk.folder) as desk.actors:
        desk.actors.alerts.sender_for = desk.__getitem__
        await desk.adopt(HOOK)
        await desk.put("job")
        desk[HOOK].down = True
        async with desk.actors.alerts.running():
            await desk.fail("job")
            await trio.sleep(5)
        desk[HOOK].down = False
        await desk.succeed("job")
        await trio.sleep(60)
        assert desk[HOOK].heard() == []
        async with desk.actors.alerts.running():
            await trio.sleep(5)
    assert desk[HOOK].heard() == [("trouble", "job failed"), ("recovery", "job recovered")]


async def test_a_revision_that_a_restored_backup_uses_again_does_not_pass_for_a_repeat(
    desk, autojump_clock, tmp_path_factory
):
    async with desk.open(HOOK):
        await desk.put("job")
    backup = shutil.copytree(desk.folder, tmp_path_factory.mktemp("backup") / "data")
    for folder in (desk.folder, backup):
        desk.folder = folder
        async with desk.open(HOOK):
            await trio.sleep(5)
            await desk.fail("job")
            await trio.sleep(5)
    lost, later = (each for each in desk[HOOK].notices if each.occasion == "trouble")
    assert lost.alerts[0].revision == later.alerts[0].revision
    assert lost.id != later.id


async def test_a_target_with_tags_gets_those_watches_and_any_that_name_it(desk, autojump_clock):
    async with desk.open(replace(HOOK, tags=("prod", "db")), MAIL):
        await desk.put("tagged", tags=("x", "prod"))
        await desk.put("plain")
        await desk.put("named", alerts=("hook",))
        await desk.put("elsewhere", tags=("prod",), alerts=("mail",))
        await desk.fail(["tagged", "plain", "named", "elsewhere"])
        assert await desk.heard_in(5) == [("trouble", "tagged failed"), ("trouble", "named failed")]
        await desk.adopt(HOOK, MAIL)
        assert await desk.heard_in(5) == [("reminder", "plain failed")]
