import socket

import pytest

from tocsin.http.front.poller import READABLE, WRITABLE, PortablePoller, new_poller


@pytest.mark.parametrize("make", [new_poller, PortablePoller])
def test_it_reports_only_what_is_asked_for(make):
    poller, (ours, theirs) = make(), socket.socketpair()
    with ours, theirs:
        poller.register(ours.fileno(), READABLE)
        assert poller.poll(0) == []
        theirs.send(b"x")
        assert poller.poll(0) == [(ours.fileno(), READABLE)]
        poller.modify(ours.fileno(), WRITABLE)
        assert poller.poll(0) == [(ours.fileno(), WRITABLE)]
        poller.unregister(ours.fileno())
        assert poller.poll(0) == []
    poller.close()
