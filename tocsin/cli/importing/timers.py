"""The job of a systemd timer, and the drop-in that makes its service report."""

import re
from collections.abc import Callable

from tocsin.cli.importing.job import Job, Setting, shell_words
from tocsin.cli.importing.units import Unit, span_seconds
from tocsin.wire.watch_edits import Fields

_INTERVALS = ("OnUnitActiveSec", "OnUnitInactiveSec")
_ONCE = ("OnActiveSec", "OnBootSec", "OnStartupSec")
_DELAYS = {"AccuracySec": "1min", "RandomizedDelaySec": "0", "RandomizedOffsetSec": "0"}
_PREFIXES = re.compile(r"([-@:+!|]*)(.*)", re.DOTALL)
_TRUE = ("1", "yes", "y", "true", "t", "on")
# With these, only systemd knows whether the service has succeeded.
_OWN_VERDICT = ("SuccessExitStatus", "ExecStartPre", "ExecStartPost")
_SANDBOXES = ("IPAddressDeny", "RestrictAddressFamilies", "RootDirectory", "RootImage")
_REPORT_RESULT = """'test "$$SERVICE_RESULT" = success; exec "$$@" --exit $$?'"""


def read_timer(
    name: str, find: Callable[[str], Unit | None], of_user: bool, setting: Setting
) -> Job:
    job = Job(name, name=f"{name.removesuffix('.timer')} on {setting.host}")
    if name.endswith("@.timer"):
        return job.leave_out(
            "it is a template; give the file of an instance, in timers.target.wants"
        )
    try:
        if (timer := find(name)) is None:
            return job.leave_out("it is masked or empty")
        if (schedule := _schedule(timer, setting.timezone, job.notes)) is None:
            return job.leave_out("it has no schedule that repeats")
        job.delay_seconds = sum(
            span_seconds(timer.last("Timer", delay) or usual) for delay, usual in _DELAYS.items()
        )
        service_name = _service_name(name, timer)
        if not service_name.endswith(".service"):
            return job.leave_out(f"it starts {service_name}, which is no service")
        service = find(service_name)
    except ValueError as error:
        return job.leave_out(str(error), is_mistake=True)

    job.schedule = schedule
    job.identity = (setting.host, setting.user if of_user else "", name)
    job.description = f"{service_name} on {setting.host}, started by {name}."
    if timer.last("Timer", "Persistent").lower() in _TRUE:
        job.notes.append(
            "a slot that passes while the machine is off counts as missed until the late run"
        )
    if service is None:
        job.notes.append(f"{service_name} was not found, so its output will not be reported")
        service = Unit("")
    commands = (service.listed("Service", f"Exec{it}") for it in ("StartPre", "Start", "StopPost"))
    job.command = "\n".join(command for listed in commands for _, command in listed)
    if job.adopt_key(_environment(service)):
        return job
    job.notes += _notes_on_service(timer, service, setting)
    command = _sole_command(service)
    job.beats = command is not None
    folder = "~/.config/systemd/user" if of_user else "/etc/systemd/system"
    heading = f"# {folder}/{service_name}.d/tocsin.conf\n[Service]\n"
    job.wrap = lambda key: heading + _reporting_lines(command, key, setting)
    return job


def _service_name(timer_name: str, timer: Unit) -> str:
    stem = timer_name.removesuffix(".timer")
    prefix, _, instance = stem.partition("@")
    name = timer.last("Timer", "Unit") or "%N.service"
    for specifier, value in {"%N": stem, "%p": prefix, "%i": instance}.items():
        name = name.replace(specifier, value)
    return name


def _schedule(timer: Unit, timezone: str, notes: list[str]) -> Fields | None:
    triggers = timer.listed("Timer", "OnCalendar", *_INTERVALS, *_ONCE)
    calendar = [value for name, value in triggers if name == "OnCalendar"]
    intervals = [(span_seconds(value), name) for name, value in triggers if name in _INTERVALS]
    if calendar:
        if intervals:
            notes.append(f"only OnCalendar is watched, not {intervals[0][1]}")
        return {"oncalendar": "\n".join(dict.fromkeys(calendar)), "timezone": timezone}
    if not intervals:
        return None
    seconds, name = min(intervals)
    return {"every": seconds, "from_finish": name == "OnUnitInactiveSec"}


def _environment(service: Unit) -> dict[str, str]:
    words = (word for _, it in service.listed("Service", "Environment") for word in shell_words(it))
    return {name: value for name, _, value in (word.partition("=") for word in words)}


def _sole_command(service: Unit) -> tuple[str, str] | None:
    """The prefixes and the rest of ExecStart, if `tocsin run` can stand in front of it."""
    starts = service.listed("Service", "ExecStart")
    if len(starts) != 1 or any(service.listed("Service", it) for it in _OWN_VERDICT):
        return None
    if service.last("Service", "Type") not in ("", "oneshot", "simple", "exec", "idle"):
        return None
    _, prefixes, command, _ = _PREFIXES.split(starts[0][1], 1)
    return None if set(prefixes) & set("-@|") or ";" in command.split() else (prefixes, command)


def _reporting_lines(command: tuple[str, str] | None, key: str, setting: Setting) -> str:
    if command is not None:
        prefixes, rest = command
        runner = _line([*setting.call("run"), "--key", key, "--"])
        return f"ExecStart=\nExecStart={prefixes}{runner} {rest}\n"
    # The - keeps a server that is down from failing the service.
    start = _line([*setting.call("key", "beat"), "--start", key])
    finish = _line([*setting.call("key", "delete"), key])
    return f"ExecStartPre=-{start}\nExecStopPost=-/bin/sh -c {_REPORT_RESULT} sh {finish}\n"


def _line(words: list[str]) -> str:
    def quoted(word: str) -> str:
        word = word.replace("%", "%%").replace("$", "$$")
        if not re.search(r"""[\s"'\\;]""", word):
            return word
        return '"' + re.sub(r'(["\\])', r"\\\1", word) + '"'

    return " ".join(map(quoted, words))


def _notes_on_service(timer: Unit, service: Unit, setting: Setting) -> list[str]:
    notes = []
    settings = [*timer.section("Unit"), *service.section("Unit"), *service.section("Service")]
    conditions = (name for name, _ in settings if re.match("(Exec)?Condition|Assert", name))
    if condition := next(conditions, None):
        notes.append(f"a run that {condition} skips is missed; see --tolerate")
    switches = ["PrivateNetwork"]
    if setting.tocsin[0].startswith(("/home/", "/root/")):
        switches.append("ProtectHome")
    fences = [it for it in switches if service.last("Service", it).lower() in (*_TRUE, "tmpfs")]
    if fences := fences + [it for it in _SANDBOXES if service.last("Service", it)]:
        notes.append(f"{' and '.join(fences)} may keep tocsin from running or reaching the server")
    return notes
