"""Starts schemathesis, so that one document gets the same cases on every run.

To look further: `SCHEMATHESIS_OPTIONS='--seed 2 --include-tag watches' make test-schema`.
"""

import os
import shlex
import subprocess
import sys

from tests.support.processes import ROOT, environment


def run_schemathesis(server, document, *, hooks, configuration, examples):
    """Its exit status."""
    folder = server.data.parent
    variables = environment(
        PYTHONPATH=f"{ROOT}:{ROOT / '.ci'}",
        PYTHONHASHSEED="0",
        SCHEMATHESIS_HOOKS=str(hooks),
        CONFORMANCE_URL=server.url,
        # Without `admin`: the server would send test alerts to generated URLs.
        CONFORMANCE_TOKEN=server.account().token,
        no_proxy="*",
    )
    # Its cache and Hypothesis' database would carry cases over from the last run.
    (folder / "schemathesis.toml").write_text(f"cache.enabled = false\n{configuration}")
    command = [sys.executable, "-m", "schemathesis.cli", "run", str(document)]
    # --url overrides the public server that a document names.
    command += ["--url", server.url, "--max-redirects", "0", "--checks", "all"]
    command += ["--seed", "1", "--max-examples", str(examples), "--generation-database", "none"]
    command += ["--suppress-health-check", "too_slow"]
    command += shlex.split(os.environ.get("SCHEMATHESIS_OPTIONS", ""))
    return subprocess.run(command, env=variables, cwd=folder, timeout=900).returncode
