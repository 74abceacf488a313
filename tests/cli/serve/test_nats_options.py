"""A mistake in the broker's options ends `serve` at once, in a line that names it."""

import pytest
from click.testing import CliRunner

from tests.support.processes import unused_port
from tocsin.cli.serve.command import serve


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--nats http://ann:s3cret@127.0.0.1", "neither nats:// nor tls://"),
        ("--nats nats://ann:s3cret@127.0.0.1:port", "bad host or port"),
        ("--nats URL --nats-stream a.b", "a name is 1 to 64"),
        ("--nats URL --nats-replicas 6", "--nats-replicas"),
        ("--nats URL --nats-creds missing", "does not exist"),
        ("--nats URL --nats-creds FILE", "holds no user JWT"),
        ("--nats URL --nats-nkey FILE", "holds no user NKey seed"),
        ("--nats URL --nats-creds FILE --nats-nkey FILE", "not both"),
        ("--nats URL --nats-ca FILE", "is not a CA certificate"),
        ("--nats URL --nats-cert FILE", "found no certificate"),
        ("--nats URL --nats-key FILE", "--nats-key needs --nats-cert"),
        ("--nats-replicas 3", "--nats-replicas needs --nats"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_created(tmp_path, arguments, cause):
    (tmp_path / "file").write_text("s3cret")
    known = {"URL": f"127.0.0.1:{unused_port()}", "FILE": str(tmp_path / "file")}
    words = [known.get(word, word) for word in arguments.split()]
    result = CliRunner().invoke(serve, ["--data", str(tmp_path / "data"), *words])
    assert result.exit_code != 0
    assert cause in result.output.splitlines()[-1]
    assert "s3cret" not in result.output
    assert not (tmp_path / "data").exists()
