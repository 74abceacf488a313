"""Random lives of a watch, against a model that has no timers or alarms."""

from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.actors.watches.job import Job
from tocsin.wire.watches import TROUBLE

SECONDS = st.sampled_from([1, 10, 45, 60, 100, 400])
TIMEOUTS = {"expire": SECONDS, "retire": SECONDS}
MORE = {
    "tolerate": st.integers(0, 2),
    "min_duration": st.sampled_from([0.5, 30]),
    "wait_for_first_signal": st.booleans(),
    "resume_on_signal": st.booleans(),
}
SCHEDULED = {**TIMEOUTS, **MORE, "from_finish": st.booleans()}


def possible(rules):
    return rules.get("min_duration", 0) < rules.get("retire", 1_000)


RULES = st.one_of(
    st.fixed_dictionaries(
        {"expire": SECONDS}, optional={"retire": SECONDS, "on_demand": st.booleans(), **MORE}
    ),
    st.fixed_dictionaries({"every": SECONDS, "grace": SECONDS}, optional=SCHEDULED),
).filter(possible)
CRON_RULES = st.one_of(
    st.fixed_dictionaries({field: st.sampled_from(forms), "grace": SECONDS}, optional=SCHEDULED)
    for field, forms in [("cron", ["* * * * *", "*/5 * * * *"]), ("oncalendar", ["*:0/2:30"])]
).filter(possible)
SIGNALS = st.sampled_from(["beat", "start", "finish", "fail"])
RUNS = st.sampled_from(["", "a", "b", "c"])
TAGS = st.sampled_from([None, "db"])
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@dataclass
class ModelRun:
    began: int
    started: int | None
    heard: int
    alive: int
    left_silent: bool = False  # by a second start without an id
    outlived: bool = False
    troubled: int | None = None


class Model:
    """It looks at every second in turn. Times are seconds since the watch was made."""

    def __init__(self, expire=None, retire=None, every=None, grace=None, on_demand=False, **more):
        self.expire, self.retire, self.every, self.grace = expire, retire, every, grace
        self.service = not (every or on_demand)
        self.tolerate, self.min_duration = more.get("tolerate", 0), more.get("min_duration", 0)
        self.from_finish, self.waits = more.get("from_finish"), more.get("wait_for_first_signal")
        self.now = self.quiet = self.met = self.setbacks = 0
        self.runs = {}
        self.signalled = self.failed = self.missed = False
        # A watch that a signal resumes begins paused.
        self.paused = bool(more.get("resume_on_signal"))

    @property
    def armed(self):
        return self.signalled or not (self.waits or self.paused)

    def wait(self, seconds):
        for self.now in range(self.now + 1, self.now + seconds + 1):  # noqa: B020
            self.give_up(alarm_age=self.expire or 60)
            self.note_trouble()

    def note_slots(self):
        if self.from_finish and not all(run.outlived for run in self.runs.values()):
            return
        while self.every and self.armed and not self.missed:
            if self.now < self.met + self.every + self.grace:
                break
            self.missed = self.setbacks >= self.tolerate
            if not self.missed:
                self.met, self.setbacks = self.met + self.every, self.setbacks + 1

    def meet_slot(self):
        self.met, self.missed = self.now, False

    def note_trouble(self):
        for run in self.runs.values():
            in_trouble = self.is_expired(run) or self.is_overdue(run)
            run.troubled = (run.troubled or self.now) if in_trouble else None
        self.note_slots()

    def give_up(self, alarm_age, among=lambda run: True):
        self.runs = {
            id: run
            for id, run in self.runs.items()
            if not (run.outlived and run.troubled and among(run))
            or self.now - run.heard < (self.expire or 60)
            or self.now - run.troubled < alarm_age
        }

    def take(self, signal, id):
        was_in_trouble = self.state() in TROUBLE
        self.signalled, self.quiet, self.paused = True, self.now, False
        if signal == "beat" and not id:
            id = "" if "" in self.runs or not self.runs else [*self.runs][-1]
            if self.every and not self.runs:
                signal = "finish"
        run = self.runs.get(id)
        if signal in ("finish", "fail"):
            self.finish(id, signal == "fail", was_in_trouble)
        elif run is None:
            started = self.now if id or signal == "start" else None
            self.runs = {
                id: it for id, it in self.runs.items() if it.started or self.is_overdue(it)
            }
            self.runs[id] = ModelRun(self.now, started, self.now, self.now)
            self.meet_slot()
        elif signal == "start" and (not id or self.now - run.heard >= 30):
            run.left_silent = run.left_silent or self.is_silent(run)
            run.started = run.heard = run.alive = self.now
            self.meet_slot()
        else:
            run.alive = self.now if self.is_expired(run) else run.alive
            run.heard = self.now
            if self.service and self.now - run.alive >= self.expire:
                self.succeed(run, run.started or run.began)
        self.note_trouble()

    def finish(self, id, failed, was_in_trouble):
        run = self.runs.pop(id, None)
        if self.from_finish or not run:
            self.meet_slot()
        if failed or (run and self.now - (run.started or run.began) < self.min_duration):
            self.setbacks += 1
            self.failed = was_in_trouble or self.setbacks > self.tolerate
            for other in self.runs.values():
                other.alive = self.now
        else:
            self.succeed(run, (run.started or run.began) if run else self.now)

    def succeed(self, own, began):
        def is_earlier(run):
            return run is not own and (run.started or run.began) <= began

        self.failed, self.setbacks = False, 0
        for run in filter(is_earlier, self.runs.values()):
            run.outlived = True
        self.give_up(alarm_age=0, among=is_earlier)

    def is_expired(self, run):
        return self.expire and self.now - run.heard >= self.expire

    def is_silent(self, run):
        return self.every and not self.retire and self.now - run.heard >= self.grace

    def is_overdue(self, run):
        longest = self.retire or (self.every and self.every + self.grace)
        too_long = longest and self.now - run.began >= longest
        return too_long or run.left_silent or self.is_silent(run)

    def state(self):
        runs = self.runs.values()
        gone = self.armed and self.service and not runs and self.now - self.quiet >= self.expire
        conditions = {
            "paused": self.paused,
            "failed": self.failed,
            "expired": gone or any(map(self.is_expired, runs)),
            "overdue": any(map(self.is_overdue, runs)),
            "missed": self.missed,
            "running": runs,
            "idle": self.signalled,
            "new": True,
        }
        return next(state for state, holds in conditions.items() if holds)


@seeded
@given(RULES, st.lists(st.tuples(SECONDS, SIGNALS, RUNS), max_size=25))
def test_the_state_and_the_open_runs_are_always_the_models(rules, life):
    job, model = Job(**rules), Model(**rules)
    job.listening = 0
    if model.paused:
        job.pause()
    for seconds, signal, run in life:
        job.wait(seconds)
        model.wait(seconds)
        assert (job.state, job.open) == (model.state(), [*model.runs])
        getattr(job, signal)(run)
        job.wait(0)
        model.take(signal, run)
        assert (job.state, job.open) == (model.state(), [*model.runs])


ANY_ACT = st.one_of(
    st.tuples(SIGNALS, st.fixed_dictionaries({"run": RUNS})),
    st.tuples(st.sampled_from(["pause", "resume"]), st.fixed_dictionaries({"tag": TAGS})),
    st.tuples(
        st.just("set_system_clock"),
        st.fixed_dictionaries({"seconds_ahead": st.sampled_from([0, 3_600, -3_600, 10**7])}),
    ),
    st.tuples(
        st.sampled_from(["wait", "down_for", "pause"]), st.fixed_dictionaries({"duration": SECONDS})
    ),
    st.tuples(st.just("change"), RULES | CRON_RULES),
)


@seeded
@given(RULES | CRON_RULES, st.lists(ANY_ACT, max_size=25))
def test_events_tell_the_whole_story_and_a_dead_job_never_looks_well(rules, life):
    job = Job(**rules)
    told = None
    for act, arguments in life:
        getattr(job, act)(**arguments)
        for event in job.events():
            if event == "recovered":
                assert told is not None
                told = None
            elif event in TROUBLE:
                assert event != told or event == "failed"
                told = event
        if job.state != "paused":
            assert told == (job.state if job.state in TROUBLE else None)
    revisions = [entry.revision for entry in job.entries if entry.event]
    assert revisions == list(range(1, len(revisions) + 1))

    job.resume()
    for _ in range(40):
        job.wait(100)
        job.down_for(30)
    unseen = job.rules.wait_for_first_signal and job.status.signal_ms is None
    at_rest = unseen or (job.rules.on_demand and not job.open)
    assert job.state in TROUBLE or at_rest
