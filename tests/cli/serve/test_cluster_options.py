"""A mistake in the cluster's options ends `serve` at once, in a line that names it."""

import pytest
from click.testing import CliRunner

from tests.support.processes import unused_port
from tocsin.cli.serve.command import serve

JOINING = "--cluster URL --advertise http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("arguments", "secret", "cause"),
    [
        (JOINING, None, "needs TOCSIN_CLUSTER_SECRET"),
        (JOINING, " \n", "needs TOCSIN_CLUSTER_SECRET"),
        ("--cluster URL", "s3cret", "needs --advertise"),
        ("--cluster http://ann:s3cret@127.0.0.1", "s3cret", "neither nats:// nor tls://"),
        ("--cluster URL --advertise 127.0.0.1:1", "s3cret", "write http://HOST:PORT"),
        ("--cluster URL --advertise http://127.0.0.1:1/tocsin", "s3cret", "nothing after"),
        ("--cluster URL --advertise http://ann:s3cret@127.0.0.1:1", "s3cret", "HOST:PORT"),
        ("--cluster URL --advertise http://127.0.0.1:port", "s3cret", "HOST:PORT"),
        ("--cluster URL --advertise http://127.0.0.1:65536", "s3cret", "HOST:PORT"),
        ("--cluster URL --advertise http://0.0.0.0:1", "s3cret", "cannot reach this one"),
        ("--cluster URL --advertise http://[::]:1", "s3cret", "cannot reach this one"),
        (f"{JOINING} --cluster-name a.b", "s3cret", "a name is 1 to 64"),
        (f"{JOINING} --nats-creds FILE", "s3cret", "holds no user JWT"),
        (f"{JOINING} --nats-replicas 3", "s3cret", "--nats-replicas needs --nats"),
        ("--advertise http://127.0.0.1:1", "s3cret", "--advertise needs --cluster"),
        ("--cluster-name east", "s3cret", "--cluster-name needs --cluster"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_created(tmp_path, arguments, secret, cause):
    (tmp_path / "file").write_text("s3cret")
    known = {"URL": f"127.0.0.1:{unused_port()}", "FILE": str(tmp_path / "file")}
    words = [known.get(word, word) for word in arguments.split()]
    result = CliRunner(env={"TOCSIN_CLUSTER_SECRET": secret}).invoke(
        serve, ["--data", str(tmp_path / "data"), "--bind", f"127.0.0.1:{unused_port()}", *words]
    )
    assert result.exit_code != 0
    assert cause in result.output.splitlines()[-1]
    assert "s3cret" not in result.output
    assert not (tmp_path / "data").exists()
