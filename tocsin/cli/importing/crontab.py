"""The jobs of a crontab, and their lines with `tocsin run` around the command."""

import pwd
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from string import Template

from tocsin.cli.importing.job import Job, Setting, program_name, shell_words

_LONGEST_COMMAND = 998  # of Debian's cron
_VARIABLE = re.compile(r"""\s*(["']?)([^\s=#"']+)\1\s*=\s*(["']?)(.*?)\3\s*""")
# A leading - keeps cronie from logging the job.
_ENTRY = re.compile(r"[ \t]*-?(@[A-Za-z]+|[0-9*~][^ \t]*(?:[ \t]+[^ \t]+){4})[ \t]+(?=\S)")
_USER = re.compile(r"([A-Za-z_][\w.@-]*\$?)(?::[\w-]+)?[ \t]+(?=\S)")
_FLAGS = re.compile(r"(?:-[nqs]+[ \t]+)*")  # of cronie and the BSDs
# The first % that no backslash escapes ends the command, and begins its standard input.
_COMMAND = re.compile(r"(?:[^\\%]|\\.?)*")
_NEEDS_NO_SHELL = re.compile(r"[\w.-]*/[\w./+-]+(?:[ \t]+[\w./:,+@=-]+)*\s*", re.ASCII)
_GUARD = re.compile(r"(?:\[\[?|test|command -v)\s[^;]*?(&&|\|\|)")
_FALLBACK = re.compile(r"\|\|(?!.*\b(?:exit|false)\b)")
_SHELLS_THAT_QUOTE_ALIKE = ("sh", "bash", "dash", "ash", "ksh", "mksh", "zsh")
_USERS_NEVER_COMMANDS = ("root", "nobody", "www-data")


def has_users(text: str, path: Path | None) -> bool | None:
    """Whether a user comes before each command, as in /etc/crontab. None if it is not clear."""
    if path is not None and (path.parent.name == "cron.d" or path == Path("/etc/crontab")):
        return True
    if path is not None and path.is_relative_to("/var/spool/cron"):
        return False
    rests = [line[entry.end() :] for line in text.split("\n") if (entry := _ENTRY.match(line))]
    users = [user for rest in rests if (user := _USER.match(rest))]
    names = {user[1] for user in users}
    if names.intersection(_USERS_NEVER_COMMANDS):
        return True
    if len(users) < len(rests) or any(user.string[user.end()] in "->|&;" for user in users):
        return False
    if not names or all(shutil.which(name) or name in ("cd", "export", "if") for name in names):
        return False
    return names <= {account.pw_name for account in pwd.getpwall()} or None


def read_crontab(text: str, label: str, with_users: bool, setting: Setting) -> list[Job]:
    """A job for each line. A comment or a variable is a job without a schedule."""
    jobs = []
    variables: dict[str, str] = {}
    for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
        job = Job(f"{label}line {number}", line)
        jobs.append(job)
        if variable := _VARIABLE.fullmatch(line):
            variables[variable[2]] = variable[4]
            job.notes += _notes_on_variable(variable[2], variable[4], setting)
        elif line.strip() and not line.lstrip().startswith("#"):
            _read_entry(job, variables, with_users, setting)
    return jobs


def _notes_on_variable(name: str, value: str, setting: Setting) -> list[str]:
    if name == "MAILTO" and value:
        return [
            "MAILTO is not carried over: cron mails as before, and `tocsin alert add` adds alerts"
        ]
    if name == "TZ" and value != setting.timezone:
        return [f"TZ moves no schedule, so the watches go by CRON_TZ, or else {setting.timezone}"]
    if name == "CRON_TZ" and value not in ("", setting.timezone):
        return [
            "the watches below follow CRON_TZ, as cronie does;"
            " the cron of Debian and Ubuntu ignores it, so there take it out and import again"
        ]
    if name == "SHELL" and Path(value).name not in _SHELLS_THAT_QUOTE_ALIKE:
        return ["the lines below are quoted for sh: check them for this SHELL"]
    return []


def _read_entry(job: Job, variables: Mapping[str, str], with_users: bool, setting: Setting) -> Job:
    line, user = job.text, setting.user
    if not (entry := _ENTRY.match(line)):
        return job.leave_out("it is neither a variable nor a schedule with a command", True)
    schedule, at = " ".join(entry[1].split()), entry.end()
    if re.match(r"[*?][\s/]|[0-9][0-9,-]*\s", line[at:]):
        return job.leave_out("its schedule has more than five fields", True)
    if with_users:
        if not (named := _USER.match(line, at)):
            return job.leave_out("it has no user before its command; see --format", True)
        user, at = named[1], named.end()
    if schedule.lower() == "@reboot":
        return job.leave_out("@reboot is no schedule; for a daemon, see `watch set --expire`")
    if "~" in schedule:
        return job.leave_out("cron picks a time at random for ~; write a fixed one")
    at += len(_matched(_FLAGS, line[at:]))
    command = _matched(_COMMAND, line[at:])
    before, after = line[:at], line[at + len(command) :]

    job.command = Template(command).safe_substitute(variables)
    job.identity = (setting.host, user, line[at:].strip())
    job.name = f"{program_name(command)} on {setting.host}"
    job.description = f"A cron job of {user} on {setting.host}."
    job.schedule = {"cron": schedule, "timezone": variables.get("CRON_TZ") or setting.timezone}
    if (minutes := variables.get("RANDOM_DELAY", "")).isdecimal():
        job.delay_seconds = int(minutes) * 60
    if job.adopt_key(variables):
        return job
    shell = variables.get("SHELL") or "/bin/sh"

    def wrap(key: str) -> str:
        runner = [*setting.call("run"), "--key", key, "--"]
        # Quoting adds no backslash, so every cron reads \% and \\ in it as it did before.
        if _NEEDS_NO_SHELL.fullmatch(command):
            return f"{before}{_escaped(runner)} {command}{after}"
        return f"{before}{_escaped([*runner, shell, '-c'])} {shlex.quote(command)}{after}"

    job.wrap, job.notes = wrap, _notes_on_command(command, after)
    if len(wrap("x" * 36)[len(before) :].encode()) > _LONGEST_COMMAND:
        job.leave_out("wrapped, it would be too long for cron; move it into a script")
    return job


def _matched(form: re.Pattern[str], text: str) -> str:
    return found[0] if (found := form.match(text)) else ""


def _escaped(words: list[str]) -> str:
    return shlex.join(words).replace("%", r"\%")


def _notes_on_command(command: str, standard_input: str) -> list[str]:
    words, notes = shell_words(command), []
    if standard_input and re.search(r"""\+["']?$""", command):
        notes.append(r"cron ends this command at its %, with or without Tocsin; write \% there")
    if words[-1:] == ["&"]:
        notes.append("it ends in &, so the run succeeds at once, whatever the job does")
    elif "|" in words and "pipefail" not in words:
        notes.append("only a failure of its pipeline's last command is seen")
    elif words[-2:] in (["||", "true"], ["||", ":"], [";", "true"]):
        notes.append("it ends in `true`, so no failure is seen")
    elif _FALLBACK.search(command) and not _GUARD.match(command):
        notes.append("a failure before || is not seen if what follows it succeeds")
    if (guard := _GUARD.match(command)) and guard[1] == "&&" and "||" not in words:
        notes.append(
            "each run in which its test is false is a failure;"
            " if that is no fault, write `if TEST; then COMMAND; fi`"
        )
    if re.search(r"2>|&>", command):
        notes.append("its errors are redirected, so an alert will not show them")
    if re.search(r"hc-ping\.com|/ping/|\brunitor\b", command):
        notes.append("it pings a monitor already, and goes on doing so")
    return notes
