"""The ways to find a watch other than by its address."""

from collections.abc import Callable, Sequence

from tocsin.actors.keys import Watcher
from tocsin.actors.runtime.kind import Kind, discard
from tocsin.actors.watches.directory import Directory
from tocsin.actors.watches.messages import Message
from tocsin.actors.watches.output import mask_keys
from tocsin.actors.watches.state import Watch, address
from tocsin.wire.output import MASK


class WatchLookups(Kind[Watch, Message]):
    def __init__(self) -> None:
        super().__init__()
        self.directories: dict[str, Directory] = {}  # by organization
        self.memory_bytes = 0  # of all directories
        self.by_key: dict[bytes, Watcher] = {}
        self.ping_keys_of: Callable[[str], Sequence[str]] = lambda _: ()  # by organization
        self._addresses: dict[str, bytes] = {}  # by public id and by status id
        self._children: dict[str, set[bytes]] = {}  # addresses, by the public id that they name

    def directory(self, organization: str) -> Directory:
        return self.directories.get(organization) or Directory()

    def named(self, organization: str, name: str) -> Watch | None:
        return self.get(address(organization, name))

    def all_named(self, organization: str, names: Sequence[str]) -> list[Watch]:
        """Those that exist."""
        return [watch for name in names if (watch := self.named(organization, name))]

    def with_id(self, id: str) -> Watch | None:
        """The watch that an event names."""
        watch = self._look_up(id)
        return watch if watch is not None and watch.id == id else None

    def with_status_id(self, status_id: str) -> Watch | None:
        watch = self._look_up(status_id)
        return watch if watch is not None and watch.status_id == status_id else None

    def with_key(self, key: bytes) -> Watch | None:
        watcher = self.by_key.get(key)
        return None if watcher is None else self.get(watcher.id)

    def _look_up(self, id: str) -> Watch | None:
        found = self._addresses.get(id)
        return None if found is None else self.get(found)

    def parents(self, watch: Watch) -> list[Watch]:
        """The watches that it depends on, and that still exist."""
        return [parent for id in watch.rules.depends_on if (parent := self.with_id(id))]

    def has_children(self, watch: Watch) -> bool:
        return watch.id in self._children

    def without_keys(self, organization: str, text: str) -> str:
        """The text with every watched key masked, and the organization's ping keys.

        A description may hold any key. A name may hold a key that was not watched at the time.
        """
        # Only its own ping keys, or one organization could hide another's words by choosing them.
        for key in self.ping_keys_of(organization):
            text = text.replace(key, MASK)
        return mask_keys(text, self.by_key.__contains__)

    def index(self, id: bytes, old: Watch | None, new: Watch | None) -> None:
        if (watch := new or old) is None:
            return
        if (directory := self.directories.get(watch.organization)) is None:
            directory = self.directories[watch.organization] = Directory()
        self.memory_bytes -= directory.memory_bytes
        if old and new and old.rules is new.rules and old.key is new.key and old.id == new.id:
            directory.update(old, new)
            if (run := new.status.steady_run) != self.by_key[new.key].steady_run:
                self.by_key[new.key] = Watcher(self, id, run)
        else:
            if old:
                directory.remove(old)
                del self.by_key[old.key], self._addresses[old.id], self._addresses[old.status_id]
                for parent in old.rules.depends_on:
                    discard(self._children, parent, id)
            if new:
                directory.add(new)
                self.by_key[new.key] = Watcher(self, id, new.status.steady_run)
                self._addresses[new.id] = self._addresses[new.status_id] = id
                for parent in new.rules.depends_on:
                    self._children.setdefault(parent, set()).add(id)
            elif not directory:
                del self.directories[watch.organization]
        self.memory_bytes += directory.memory_bytes
