"""A job that a scheduler's file describes."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tocsin.client.settings import KEY_FORM
from tocsin.wire.watch_edits import Fields

USUAL_GRACE_SECONDS = 300

_RUN = re.compile(r"""\btocsin['"]?\s+(run|key\s+(beat|delete))\b""")
_KEY_GIVEN = re.compile(r"""(?:--key[=\s]+|\bTOCSIN_KEY=)["']?(\$\{?)?([\w-]+)""")
_SUBSTITUTION = re.compile(r"`[^`]*`|\$\([^()]*\)|\$\{[^{}]*\}")
_PROGRAM = re.compile(r"\w[\w.+-]{0,59}")
_SCRIPT = re.compile(r"[^-=:][^=:]*\.(sh|bash|py|php|pl|rb|js|mjs|ts|jar|R)|(.*/)?artisan")
_INTERPRETER = re.compile(r"(ba|da|z|k)?sh|(python|php|perl|ruby|node)[0-9.]*|Rscript")
# Commands that say nothing of what a job is for.
_PRELUDES = {"cd", "test", "[", "[[", "command", "which", "sleep", "echo", "printf", "export"}
_PRELUDES |= {"set", "umask", "ulimit", "source", ".", "true", "date", "for", "fi", "done"}
# Commands that run another, and how many words other than options come before it.
_LAUNCHERS = dict.fromkeys(("env", "exec", "nice", "ionice", "nohup", "time", "chronic"), 0)
_LAUNCHERS |= dict.fromkeys(("sudo", "if", "then", "else", "do", "!", "{"), 0)
_LAUNCHERS |= {"flock": 1, "timeout": 1}
_OPTION_WITH_VALUE = re.compile(
    r"(nice -n|ionice -[cn]|sudo -[ug]|flock -[wE]|timeout -[ks]|env -[uC])"
)


@dataclass(frozen=True)
class Setting:
    """Where the jobs run, and how they are to reach the server."""

    host: str
    user: str
    timezone: str
    tocsin: tuple[str, ...]
    url: str

    def call(self, *words: str) -> list[str]:
        return [*self.tocsin, *words, "--url", self.url]


@dataclass
class Job:
    place: str  # its file and line, for notes
    text: str = ""  # what is printed unless it is wrapped
    command: str = ""  # may hold secrets
    name: str = ""
    description: str = ""
    identity: tuple[str, ...] = ()  # stable between imports; may hold secrets, so it is hashed
    schedule: Fields | None = None  # None: it gets no watch
    delay_seconds: float = 0  # how late the scheduler may start it
    beats: bool = True  # whether it will run under `tocsin run`
    wrap: Callable[[str], str] | None = None  # key -> text to install; None if it reports already
    key: str | None = None
    notes: list[str] = field(default_factory=list)
    is_left_out: bool = False
    is_mistake: bool = False

    def leave_out(self, why: str, is_mistake: bool = False) -> "Job":
        self.schedule, self.is_left_out, self.is_mistake = None, True, is_mistake
        self.notes = [f"not imported: {why}"]
        return self

    def adopt_key(self, variables: Mapping[str, str]) -> bool:
        """Whether the command calls Tocsin already; if so, take its key."""
        if not (call := _RUN.search(self.command)):
            return False
        if given := _KEY_GIVEN.search(self.command):
            key = variables.get(given[2], "") if given[1] else given[2]
        elif call[2] and (written := KEY_FORM.search(self.command, call.end())):
            key = written[0]
        else:
            key = variables.get("TOCSIN_KEY", "")
        if KEY_FORM.fullmatch(key := key.lower()):
            self.key = key
        else:
            self.leave_out("it already calls tocsin, with a key that this file does not show")
        self.beats = not call[2]
        return True


def shell_words(command: str) -> list[str]:
    """Its words and operators, up to a comment or an unclosed quote."""
    for _ in range(3):  # nested ones
        command = _SUBSTITUTION.sub("$", command)
    reader = shlex.shlex(command, posix=True, punctuation_chars=True)
    reader.whitespace_split, reader.commenters = True, ""
    words = []
    with suppress(ValueError):
        for word in reader:
            if word.startswith("#"):
                break
            words.append(word)
    return words


def program_name(command: str) -> str:
    """The file name of the main program. Never an argument or a variable, which may be secret."""
    words = shell_words(command)
    if _RUN.search(command) and "--" in words:
        words = words[words.index("--") + 1 :]
        if len(words) > 2 and words[1] == "-c" and words[0].endswith("sh"):
            words = shell_words(words[2])
    for simple in _simple_commands(words):
        program, *arguments = _without_launchers(simple) or ["."]
        name = PurePosixPath(program).name or program
        if _INTERPRETER.fullmatch(name) and arguments and _SCRIPT.fullmatch(arguments[0]):
            name = PurePosixPath(arguments[0]).name
        if name not in _PRELUDES and _PROGRAM.fullmatch(name) and not KEY_FORM.search(name):
            return name
    return "job"


def _simple_commands(words: list[str]) -> Iterator[list[str]]:
    simple: list[str] = []
    for word in words:
        if word and not word.strip("();|&"):
            yield simple
            simple = []
        else:
            simple.append(word)
    yield simple


def _without_launchers(words: list[str]) -> list[str]:
    launcher, to_skip = "", 0
    for at, word in enumerate(words):
        if launcher and word.startswith("-"):
            if word.startswith("--") and "=" not in word and word != "--":
                return [launcher]  # the next word may be its value
            if launcher == "sudo" and word not in ("-u", "-g", "-E", "-H", "-n", "-i", "--"):
                return [launcher]
            to_skip += bool(_OPTION_WITH_VALUE.fullmatch(f"{launcher} {word}"))
        elif to_skip:
            to_skip -= 1
        elif PurePosixPath(word).name in _LAUNCHERS and "=" not in word:
            launcher = PurePosixPath(word).name
            to_skip = _LAUNCHERS[launcher]
        elif "=" not in word:
            return words[at:]
    return []
