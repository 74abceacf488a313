"""A cluster of real processes on loopback: its brokers, and its members."""

import secrets
from contextlib import ExitStack, contextmanager

from tests.support.jetstream import Stream
from tests.support.jetstream import cluster as three_brokers
from tests.support.processes import TOCSIN, Broker, Server, environment, wait_until

SECRET = "a secret for these tests alone"


class Member(Server):
    """`brokers` is the text of --cluster; it and `secret` may be changed between starts."""

    program = TOCSIN

    def __init__(self, folder, brokers, name, *options, secret=SECRET, **popen):
        super().__init__(folder, *options, **popen)
        self.brokers, self.name, self.secret, self.advertise = brokers, name, secret, self.url

    def launch(self):
        """Start it, and do not wait."""
        where = ["--data", self.data, "--bind", f"127.0.0.1:{self.port}"]
        joining = ["--cluster", self.brokers, "--cluster-name", self.name]
        command = [
            *self.program,
            "serve",
            *where,
            *joining,
            "--advertise",
            self.advertise,
            *self.options,
        ]
        self._spawn(command, env=environment(TOCSIN_CLUSTER_SECRET=self.secret), **self._popen)

    def start(self, until="/health/ready"):
        self.launch()
        self.wait(until)

    def wait(self, until="/health/ready"):
        self._wait_for(lambda: self.status(until) == 204)

    @property
    def alive(self):
        return self.process is not None and self.process.poll() is None

    @property
    def leads(self):
        """Do not ask one that is stopped by SIGSTOP."""
        return self.alive and self.status("/health/ready?for=leader") == 204


class Cluster:
    """Members on brokers that are running. Several clusters may share the brokers."""

    def __init__(self, folder, brokers, *options):
        self.folder, self.brokers, self.options = folder, list(brokers), options
        self.name, self.members = f"c{secrets.token_hex(4)}", []
        self.stream = Stream(self.brokers[0], f"TOCSIN_CLUSTER_{self.name}")
        self.stream.subject = f"tocsin-cluster.{self.name}.log"

    def member(self, *options, **details):
        """A new one, which is not started yet."""
        folder = self.folder / f"{self.name}-{len(self.members)}"
        urls = ",".join(each.url for each in self.brokers)
        self.members.append(Member(folder, urls, self.name, *self.options, *options, **details))
        return self.members[-1]

    def start(self, count=3):
        """So many more members, all ready."""
        new = [self.member() for _ in range(count)]
        for each in new:
            each.launch()
        for each in new:
            each.wait()
        return new

    def leader(self, among=None):
        """Waits until there is one."""
        return wait_until(
            lambda: next((each for each in among or self.members if each.leads), None)
        )

    def standbys(self):
        leader = self.leader()
        return [each for each in self.members if each.alive and each is not leader]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self.members:
            each.__exit__()


@contextmanager
def running_cluster(folder, *options, members=3, brokers=3):
    """Three brokers or one. The first admin token is in the first leader's `data`."""
    with ExitStack() as stack:
        if brokers == 3:
            started = stack.enter_context(three_brokers(folder)).values()
        else:
            started = [stack.enter_context(Broker(folder / "broker"))]
        cluster = stack.enter_context(Cluster(folder, started, *options))
        cluster.start(members)
        yield cluster
