"""The manual's code blocks. A block's opening fence says how it is tested.

| Fence               | The block is                                                       |
| `sh`                | typed into the page's terminal, in order                           |
| `text`, `json`      | what the `sh` block before it prints; `…` stands for anything      |
| `python`            | run with the page's other such blocks, as one program              |
| `toml tocsin.toml`  | saved under that name, for the next `sh` block                     |
| `js some-name`      | left to the test that calls `example("some-name")`                 |
| `text diagram`      | no example                                                         |
"""

import json
import re
import textwrap
from dataclasses import dataclass

from tests.support.processes import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
_FENCED = re.compile(r"^( *)(```+|~~~+)(\S*) *(.*?)\n(.*?)^\1\2$", re.M | re.S)
# Times, ids and keys, which differ from run to run.
_VARYING = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?|\d{30}|[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
)


@dataclass(frozen=True)
class Block:
    language: str
    name: str
    text: str

    @property
    def is_file(self):
        return "." in self.name


def blocks_of(markdown):
    return [Block(it[3], it[4], textwrap.dedent(it[5])) for it in _FENCED.finditer(markdown)]


def example(name):
    [text] = [it.text for page in PAGES for it in blocks_of(page.read_text()) if it.name == name]
    return text


def _pattern(shown):
    parts = [re.escape(part) for part in re.split("…", _VARYING.sub("…", shown))]
    return ".*".join(re.sub(r"(\\ )+", " +", part) for part in parts)


def shows_lines(shown, printed):
    """Whether each line that a page shows was printed, in that order."""
    lines = (line.strip() for line in printed.splitlines())
    wanted = [_pattern(line.strip()) for line in shown.splitlines() if line.strip()]
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in wanted)


def shows_value(shown, actual):
    """Whether JSON is as a page shows it. A field named `…` stands for any others."""
    match shown, actual:
        case "…", _:
            return True
        case dict(), dict():
            names = shown.keys() - {"…"}
            same_fields = names <= actual.keys() if "…" in shown else names == actual.keys()
            return same_fields and all(shows_value(shown[name], actual[name]) for name in names)
        case list(), list():
            return len(shown) == len(actual) and all(map(shows_value, shown, actual))
        case str(), str():
            return re.fullmatch(_pattern(shown), actual, re.S) is not None
    return shown == actual


def shows(block, printed):
    if block.language == "text":
        return shows_lines(block.text, printed)
    shown = json.loads(block.text)
    lines = [line for line in printed.splitlines() if line.startswith("{") and line.endswith("}")]
    return any(shows_value(shown, json.loads(line)) for line in lines)
