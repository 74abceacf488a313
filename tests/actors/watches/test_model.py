"""Random lives of a watch, against a model that has no timers and only remembers times."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.actors.watches.job import Job
from tocsin.wire.watches import TROUBLE

SECONDS = st.sampled_from([1, 10, 45, 60, 100, 400])
TIMEOUTS = {"expire": SECONDS, "retire": SECONDS}
RULES = st.one_of(
    st.fixed_dictionaries(
        {"expire": SECONDS}, optional={"retire": SECONDS, "on_demand": st.booleans()}
    ),
    st.fixed_dictionaries({"every": SECONDS, "grace": SECONDS}, optional=TIMEOUTS),
)
CRON_RULES = st.fixed_dictionaries(
    {"cron": st.sampled_from(["* * * * *", "*/5 * * * *"]), "grace": SECONDS}, optional=TIMEOUTS
)
SIGNALS = st.sampled_from(["beat", "start", "finish", "fail", "pause", "resume"])
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


class Model:
    """Times are seconds since the watch was made."""

    def __init__(self, expire=None, retire=None, every=None, grace=None, on_demand=False):
        self.expire, self.every, self.grace = expire, every, grace
        self.retire = retire or grace
        self.always_on = not (every or on_demand)
        self.now = self.quiet = self.met = 0
        self.run = None
        self.signalled = self.failed = self.missed = self.paused = False

    def take(self, signal):
        if signal == "pause":
            self.missed = self.is_missed()
            self.paused = True
        elif signal == "resume":
            if self.paused:
                self.quiet = self.now
                if self.every and self.met + self.every <= self.now:
                    self.met = self.now
            self.paused = False
        else:
            self.signalled, self.quiet = True, self.now
            if signal == "start" or self.run is None:
                self.met, self.missed = self.now, False
            if signal in ("finish", "fail") or (signal == "beat" and self.every and not self.run):
                self.run, self.failed = None, signal == "fail"
            else:
                self.run = self.run or self.now
                self.failed = self.failed and bool(self.every)

    def is_missed(self):
        late = self.every and self.now - self.met >= self.every + self.grace
        return self.missed or (late and not self.paused)

    def overran(self):
        return bool(self.run and self.retire and self.now - self.run >= self.retire)

    def state(self):
        listening = self.expire and (self.always_on or self.run)
        conditions = {
            "paused": self.paused,
            "failed": self.failed,
            "expired": listening and self.now - self.quiet >= self.expire,
            "overdue": self.overran(),
            "missed": self.is_missed(),
            "running": self.run,
            "idle": self.signalled,
            "new": True,
        }
        return next(state for state, holds in conditions.items() if holds)


@seeded
@given(RULES, st.lists(st.tuples(SECONDS, SIGNALS), max_size=25))
def test_the_state_is_always_the_models(rules, life):
    job, model = Job(**rules), Model(**rules)
    for seconds, signal in life:
        job.wait(seconds)
        model.now += seconds
        assert job.state == model.state()
        getattr(job, signal)()
        job.wait(0)
        model.take(signal)
        assert job.state == model.state()


ANY_ACT = st.one_of(
    st.tuples(SIGNALS, st.just({})),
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
    for _ in range(30):
        job.wait(30)
        job.down_for(30)
    at_rest = job.rules.on_demand and job.status.run_ms is None
    assert job.state in TROUBLE or at_rest
