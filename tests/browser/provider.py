"""The certified OpenID provider `oidc-provider`, as a process."""

import sys
from pathlib import Path

from tests.support.processes import _Process, unused_port

PACKAGES = Path(sys.prefix, "provider")


class Provider(_Process):
    """Anybody can log in. `oncall` may watch and administer, and the others may do nothing."""

    def __init__(self, folder, token_seconds=600):
        self.log_path, self.port = Path(folder, "provider.log"), unused_port()
        self.url, self.token_seconds = f"http://127.0.0.1:{self.port}", token_seconds
        self.options = (
            *("--oidc-issuer", self.url, "--oidc-audience", "tocsin"),
            *("--oidc-client-id", "dashboard", "--oidc-parameter", "resource=urn:tocsin:api"),
            *("--oidc-rule", "subject=oncall org=acme allow=watch,inspect,admin"),
        )
        self.redirects = []

    def start(self):
        assert PACKAGES.exists(), "`make test-browser` installs the provider"
        script = Path(__file__).with_suffix(".mjs")
        arguments = (script, PACKAGES, self.port, self.token_seconds, *self.redirects)
        self._spawn(["node", *arguments])
        self._wait_for(lambda: "listening" in self.log())
