"""A ticket and an id from one leader are as good with the next."""

from itertools import islice

import pytest

from tests.support.cluster import running_cluster
from tests.support.processes import wait_until
from tocsin.client import Client, Reset, change, resource


@pytest.mark.soak
@pytest.mark.parametrize("end", ["kill", "stop"])
def test_a_reader_gets_what_it_missed_from_the_next_leader(tmp_path, end):
    with running_cluster(tmp_path, members=1, brokers=1) as cluster:
        first, standby = cluster.members[0], cluster.member()
        standby.start(until="/health/live")
        wait_until(lambda: "loaded the cluster's snapshot" in standby.log())
        token = (first.data / "admin.token").read_text()
        with Client(first.url, token) as client:
            scope = client.scope("shop", resource("store"))
            with client.stream(ticket=(ticket := client.create_ticket(scope))) as stream:
                assert next(stream) == Reset("new")
                client.publish_many([change(scope, "changed", scope.resource, 1)])
                getattr(first, end)()
        with Client(standby.url, token, retry_for=30) as client:
            client.publish_many([change(scope, "changed", scope.resource, 2)])
            with client.stream(ticket=ticket, last_event_id=stream.last_event_id) as resumed:
                assert [event.data.revision for event in islice(resumed, 2)] == ["1", "2"]
