"""systemd's unit files: finding one with its drop-ins, and reading its settings."""

import re
from collections.abc import Iterator
from pathlib import Path

from tocsin.cli.files import read_path

# A unit in an earlier folder hides those of its name in later ones.
_SYSTEM_FOLDERS = ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib")
_SPAN = re.compile(r"\s*([0-9]+(?:\.[0-9]+)?|\.[0-9]+)\s*([^\W\d]*)\s*")
_UNIT_SECONDS = {
    word: seconds
    for words, seconds in {
        "us usec \u00b5s \u03bcs": 1e-6,
        "ms msec": 1e-3,
        "s sec second seconds": 1,
        "m min minute minutes": 60,
        "h hr hour hours": 3_600,
        "d day days": 86_400,
        "w week weeks": 604_800,
        "M month months": 2_629_800,
        "y year years": 31_557_600,
    }.items()
    for word in words.split()
}
# What `systemctl cat` writes before each file.
_HEADING = re.compile(r"^# /(?:.*/)?([^/\s]+\.(?:timer|service))(?:\.d/[^/]+\.conf)?$", re.M)


class Unit:
    def __init__(self, text: str) -> None:
        self._settings = list(_settings(text))

    def section(self, section: str) -> list[tuple[str, str]]:
        return [(name, value) for within, name, value in self._settings if within == section]

    def last(self, section: str, name: str) -> str:
        return dict(self.section(section)).get(name, "")

    def listed(self, section: str, *names: str) -> list[tuple[str, str]]:
        """These settings add to one list, and an empty value clears it."""
        found: list[tuple[str, str]] = []
        for name, value in self.section(section):
            if name in names:
                found = [*found, (name, value)] if value else []
        return found


def _settings(text: str) -> Iterator[tuple[str, str, str]]:
    section = begun = ""
    for line in map(str.strip, [*text.split("\n"), ""]):
        if line.startswith(("#", ";")):
            continue
        line, begun = begun + line, ""
        if (len(line) - len(line.rstrip("\\"))) % 2:
            begun = f"{line[:-1]} "
        elif line.startswith("["):
            section = line.strip("[]")
        elif "=" in line:
            name, _, value = line.partition("=")
            yield section, name.strip(), value.strip()


def span_seconds(text: str) -> float:
    """As systemd reads it, for which M is a month and a bare number is seconds."""
    parts = _SPAN.findall(text)
    if not parts or _SPAN.sub("", text) or any(it not in _UNIT_SECONDS for _, it in parts if it):
        raise ValueError(f"{text!r} is not a time span")
    return sum(float(number) * _UNIT_SECONDS[unit or "s"] for number, unit in parts)


def split_listing(text: str) -> dict[str, Unit]:
    """The units that `systemctl cat` printed, each with its drop-ins. Empty for other text."""
    _, *pieces = _HEADING.split(text)
    texts: dict[str, str] = {}
    name = ""
    for heading, content in zip(_HEADING.finditer(text), pieces[1::2], strict=True):
        if not heading[0].endswith(".conf"):
            name = heading[1]
        texts[name] = f"{texts.get(name, '')}\n{content}"
    return {name: Unit(content) for name, content in texts.items()}


def is_listing(text: str) -> bool:
    return bool(_HEADING.match(text.lstrip()))


def is_of_a_user(folder: Path) -> bool:
    return "systemd/user" in folder.as_posix()


def find_unit(name: str, folder: Path) -> Unit | None:
    """From the folder and, if it is one of systemd's, from the others. None if absent or masked."""
    if folder.suffix in (".wants", ".requires"):
        folder = folder.parent
    kind = "user" if is_of_a_user(folder) else "system"
    folders = [Path(it, "systemd", kind) for it in _SYSTEM_FOLDERS]
    if kind == "user":
        folders.insert(0, Path.home() / ".config/systemd/user")
    if folder not in folders:
        folders = [folder]
    names = list(dict.fromkeys([name, re.sub(r"@.*(?=\.\w+$)", "@", name)]))
    paths = (within / each for each in names for within in folders)
    main = next((path for path in paths if path.exists()), None)
    if main is None or not (text := read_path(main)):
        return None
    # Drop-ins for a-b.timer are also in a-.timer.d and timer.d. Of two with one name, one counts.
    suffix = Path(name).suffix
    names += [name[: dash.end()] + suffix for dash in re.finditer("-", name)][::-1]
    places = [(within, each) for within in folders for each in names]
    drop_ins: dict[str, Path] = {}
    for within, each in [*places, *((within, suffix[1:]) for within in folders)]:
        for path in (within / f"{each}.d").glob("*.conf"):
            drop_ins.setdefault(path.name, path)
    return Unit("\n\n".join([text, *(read_path(path) for _, path in sorted(drop_ins.items()))]))
