"""What all simulated clients share: they know only what they have sent and been answered."""

from tocsin.actors.refusals import Failed, Refusal, Unavailable


class Clients:
    """Sends messages into the present process, and numbers all that happens."""

    def __init__(self, disk, tally):
        self.actors = None
        self.moment = self.waiting = self.stalled_until = 0
        self.violation = None
        self.tally, self._disk = tally, disk

    def attach(self, actors):
        self.actors, self.waiting = actors, 0

    def tick(self):
        self.moment += 1
        return self.moment

    @property
    def now(self):
        return self.actors.runtime.clock.now()

    @property
    def alive(self):
        return not self._disk.crashed_at

    @property
    def writable(self):
        return self.actors.runtime.writable_since is not None

    def send(self, kind, id, message, on_reply):
        self.actors.runtime.send(kind, id, message, _Call(self, on_reply))

    def send_all(self, messages, on_reply):
        self.actors.runtime.send_all(messages, _Call(self, on_reply))

    def call(self, on_reply):
        return _Call(self, on_reply)

    def read(self, kind, id, message, on_reply):
        """`on_reply(reply, settled)`. While the disk fails, a refused write may yet come to be."""
        since, runtime = self.actors.runtime.writable_since, self.actors.runtime

        def answered(reply):
            on_reply(reply, since is not None and since == runtime.writable_since)

        if kind is None:
            self.send_all(message, answered)
        else:
            self.send(kind, id, message, answered)


class _Call:
    gone = False

    def __init__(self, clients, on_reply):
        self._clients, self._on_reply = clients, on_reply
        clients.waiting += 1

    def answer(self, reply):
        clients = self._clients
        if not clients.alive:
            return
        clients.waiting -= 1
        refusals = [each for each in _each(reply) if isinstance(each, Refusal)]
        try:
            assert not any(isinstance(each, Failed) for each in refusals), "an actor failed"
            if any(isinstance(each, Unavailable) for each in refusals):
                clients.tally["refused"] += 1
            else:
                clients.tally["answered"] += 1
                self._on_reply(reply)
        except Exception as error:  # the journal would only log it
            clients.violation = clients.violation or error


def _each(reply):
    return reply if isinstance(reply, list) else [reply]


class Cell:
    """The values that one actor may have: the last that was confirmed, and any sent since."""

    def __init__(self, name):
        self._name, self._values = name, {0: None}
        self._known_at = [0]  # the moments at which its value is certain

    def sent(self, moment, value):
        self._values[moment] = value

    def confirmed(self, moment):
        self._known_at.append(moment)

    def declined(self, moment):
        self._values.pop(moment, None)

    def seen(self, moment, value, settled):
        """By a read that was sent at this moment. A later read may have been answered first."""
        since = max(at for at in self._known_at if at < moment)
        possible = [each for at, each in self._values.items() if since <= at < moment]
        assert value in possible, f"{self._name} is {value}, and should be one of {possible}"
        if settled:
            self._values[moment] = value
            self.confirmed(moment)
