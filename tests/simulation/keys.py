"""Jobs that beat and delete keys. A key is always as the last confirmed write left it, or later."""

from tests.simulation.clients import Cell
from tests.support.driving import key_of
from tocsin.actors.keys import MISSING, Beat, Check, Delete


class KeyUsers:
    def __init__(self, clients, chance):
        self._clients, self._chance = clients, chance
        self._cells = {key_of(number): Cell(f"key {number}") for number in range(6)}
        self.moves = [self._write] * 3 + [self._read]

    def _write(self):
        clients, id = self._clients, self._chance.choice(list(self._cells))
        moment, cell = clients.tick(), self._cells[id]
        reset = None if self._chance.random() < 0.3 else moment  # tells this beat from all others
        cell.sent(moment, reset)
        message = Delete() if reset is None else Beat(reset)
        clients.send(clients.actors.keys, id, message, lambda _: cell.confirmed(moment))

    def _read(self, id=None):
        clients, id = self._clients, id or self._chance.choice(list(self._cells))
        moment = clients.tick()

        def answered(reply, settled):
            self._cells[id].seen(moment, None if reply[0] == MISSING else reply[1], settled)

        clients.read(clients.actors.keys, id, Check(), answered)

    def audit(self):
        for id in self._cells:
            self._read(id)
