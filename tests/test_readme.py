"""The README's examples, run as they stand, and the links of every page."""

import re
import shlex
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.processes import ROOT, TOCSIN, Broker, Server, environment

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("log", ["embedded", "jetstream"])
def test_the_curl_lines_give_the_statuses_in_their_comments(log, tmp_path):
    section = (ROOT / "README.md").read_text().partition("## Try it")[2].partition("\n## ")[0]
    script = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    activate = tmp_path / ".venv/bin/activate"
    activate.parent.mkdir(parents=True)
    # The README's job exits with 3, which must not end the script.
    activate.write_text(f'tocsin() {{ {shlex.join(TOCSIN)} "$@" || [ $? = 3 ]; }}\n')
    with ExitStack() as stack:
        nats = ["--nats", stack.enter_context(Broker(tmp_path)).url] if log == "jetstream" else []
        server = stack.enter_context(Server(tmp_path, *nats))
        (tmp_path / "tocsin-data").symlink_to(server.data)
        command = ["sh", "-ec", script.replace("http://127.0.0.1:8470", server.url)]
        env = environment(TOCSIN_URL=server.url)
        printed = subprocess.check_output(command, cwd=tmp_path, env=env, text=True, timeout=60)
    promised = re.findall(r"# (\d{3}):", script)
    assert len(promised) == 10
    assert re.findall(r" -> (\d{3})$", printed, re.MULTILINE) == promised
    assert '"type":"store.renamed"' in printed
    assert re.search("^State +failed$", printed, re.MULTILINE)
    assert printed.endswith("  disk full\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w-]", "", each.replace(" ", "-")) for each in headings]
