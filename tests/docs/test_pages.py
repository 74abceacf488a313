"""Every page's examples, run as they stand, and its links."""

import json
import re
from itertools import pairwise

import pytest
import trustme

from tests.docs.pages import PAGES, Block, blocks_of, shows
from tests.support.processes import ROOT, unused_port
from tests.support.receivers import HttpReceiver, Mailbox

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
EXPORT = json.loads((ROOT / "tests/client/data/healthchecks.json").read_text()) | {"channels": []}
AS_ADMIN = '-H "Authorization: Bearer $TOCSIN_TOKEN" -H X-EventCanon-Organization:default'
PROGRAMS = {
    "backup": "echo backing up",
    "crontab": "case $1 in -l) cat table;; -) cat >new && mv new table;; *) cp $1 table;; esac",
    "systemctl": """printf '%s\\n' "# /etc/systemd/system/$2" [Timer] OnCalendar=daily \\
        "# /etc/systemd/system/$3" [Service] Type=oneshot ExecStart=/bin/true""",
}


def runs_in_order(block):
    return not block.name or block.is_file


def untested(markdown, tests):
    """The blocks that nothing would run or compare."""
    blocks = [Block("", "", ""), *blocks_of(markdown)]
    found = re.findall(r"(?<=\n\n) {4,}\S.*", re.sub(r"(?s)```.*?```", "", markdown))  # indented
    for number, (before, block) in enumerate(pairwise(blocks), 2):
        if block.is_file:
            is_tested = any(it.language == "sh" and block.name in it.text for it in blocks[number:])
        elif block.name:
            is_tested = block.name == "diagram" or f'example("{block.name}")' in tests
        elif block.language in ("text", "json"):
            is_tested = (before.language, before.name) == ("sh", "")
        else:
            is_tested = block.language in ("sh", "python")
        found += [] if is_tested else [block.text]
    return found


@pytest.fixture(scope="module")
def sources_of_tests():
    return "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))


@pytest.fixture(scope="module")
def outside_world():
    """What the examples' other hosts are played by."""
    with HttpReceiver() as web, Mailbox() as mailbox:
        web.body = json.dumps(EXPORT).encode()
        hosts = ["healthchecks.io", *(f"{it}.example.org" for it in ("hooks", "login", "other"))]
        yield {
            **{f"https://{host}": web.url for host in hosts},
            "127.0.0.1:9093": web.address,
            "mailtos://USER:PASSWORD@smtp.example.org": mailbox.url.partition("?")[0],
        }


@pytest.fixture
def reader(terminal, outside_world):
    """A terminal with the programs, files and ports that the examples take for granted."""
    terminal.stand_ins |= outside_world | {it: str(unused_port()) for it in ("4222", "8480")}
    terminal.stand_ins["[::]:8443"] = f"127.0.0.1:{unused_port()}"
    terminal.stand_ins["bench.longpoll"] = "bench.longpoll --seconds 0.1"
    for name, script in PROGRAMS.items():
        terminal.install(name, f"#!/bin/sh\n{script}\n")
    terminal.type("API_KEY=theirs PING_KEY=a-ping-key-of-the-project")
    (terminal.folder / "table").write_text("@daily true\n")
    (terminal.folder / "etc/prometheus").mkdir()
    certificate = trustme.CA().issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(terminal.folder / "fullchain.pem")
    certificate.private_key_pem.write_to_path(terminal.folder / "privkey.pem")
    return terminal


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(map(runs_in_order, blocks_of(page.read_text())))],
    ids=lambda page: page.name,
)
def test_the_examples_work_in_order_and_print_what_is_shown(page, reader):
    blocks = list(filter(runs_in_order, blocks_of(page.read_text())))
    for block in blocks:
        if block.is_file:
            (reader.folder / block.name).write_text(reader.localize(block.text))
        elif block.language == "sh":
            reader.type(block.text)
        elif block.language != "python":
            reader.expect(block)
    if program := "".join(block.text for block in blocks if block.language == "python"):
        reader.python(program)


def test_the_cron_line_of_the_watches_page_reports_a_failure(reader):
    reader.type(blocks_of((ROOT / "docs/watches.md").read_text())[0].text)
    kept, added = (reader.folder / "table").read_text().splitlines()
    *schedule, command = added.split(" ", 5)
    reader.install("backup", "#!/bin/sh\necho no room; exit 3\n")
    reader.type(f"env -i PATH=/usr/bin:/bin {command} || [ $? = 3 ]")
    watch = json.loads(reader.type("curl $TOCSIN_URL/v1/watches/backup " + AS_ADMIN))
    assert (kept, watch["cron"].split(), watch["state"]) == ("@daily true", schedule, "failed")
    assert watch["last_failure"]["output"] == "no room\n"


@each_page
def test_no_block_goes_untested(page, sources_of_tests):
    assert untested(page.read_text(), sources_of_tests) == [], "see tests/docs/pages.py"


@pytest.mark.parametrize(
    "markdown",
    [
        "```\nx\n```",
        "```yaml\nx\n```",
        "- item\n\n  ```console\n  x\n  ```",
        "text\n\n    x\n",
        "```sh unknown-name\nx\n```",
        "```toml unused.toml\nx\n```\n```sh\ntrue\n```",
        "```python\npass\n```\n```json\nx\n```",
    ],
)
def test_a_block_that_nothing_tests_is_found(markdown):
    assert [text.strip() for text in untested(markdown, "")] == ["x"]


@pytest.mark.parametrize(
    ("language", "shown", "printed", "fits"),
    [
        ("text", "a … c\nd", "a  b c\nother\nd", True),
        ("text", "a\nb", "b\na", False),
        ("text", "a", "ab", False),
        ("json", '{"at": "2027-01-03T00:41:12Z"}', '{"at": "2030-05-06T07:08:09Z"}', True),
        ("json", '{"a": [1], "…": "…"}', '{"a": [1], "b": 2}', True),
        ("json", '{"a": [1]}', '{"a": [1], "b": 2}', False),
        ("json", '{"a": [1]}', '{"a": [2]}', False),
    ],
)
def test_output_is_compared_with_what_is_shown(language, shown, printed, fits):
    assert shows(Block(language, "", shown), printed) == fits


@each_page
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w-]", "", each.replace(" ", "-")) for each in headings]


@each_page
def test_the_source_files_that_a_page_names_exist(page):
    for path in re.findall(
        r"`((?:actors|http|persistence|tocsin|tests)/[a-z_][\w/.]*)`", page.read_text()
    ):
        assert (ROOT / path).exists(), path
