"""A directory as it was at one moment, for readers that work beside a running server."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import read_document
from tocsin.persistence.errors import StorageError
from tocsin.persistence.frames import intact_frames, marker_of
from tocsin.persistence.manifest import NAME, Manifest, read_manifest

_ATTEMPTS = 50


class View(Disk):
    """Reads from open files, which compaction cannot take away. It is never written to."""

    def __init__(
        self, path: Path, manifest: Manifest, stack: ExitStack, names: Iterable[str]
    ) -> None:
        super().__init__(path)
        self.manifest = manifest
        self.files: dict[str, BinaryIO] = {}
        for name in (*manifest.names(), *names):
            with suppress(FileNotFoundError):
                self.files[name] = stack.enter_context((path / name).open("rb", buffering=0))
        unsealed = manifest.segments and manifest.sealed_before is None
        self.live_segment = manifest.segments[-1].name if unsealed else None

    def names(self) -> list[str]:
        return sorted(self.files)

    def read(self, name: str) -> bytes:
        if name not in self.files:
            raise FileNotFoundError(name)
        data = self._read_again(name)
        if name != self.live_segment:
            return data
        # One read can pass a frame that is being written and still meet the next. Frames are
        # written in order, so a second read finds whole all that lay before the first one's last.
        end = max((frame.end for frame in intact_frames(data, marker_of(name))), default=0)
        return self._read_again(name)[:end].ljust(len(data), b"\0")

    def _read_again(self, name: str) -> bytes:
        self.files[name].seek(0)
        return self.files[name].read()


@contextmanager
def viewing(path: Path, beside: Collection[str] = ()) -> Iterator[View]:
    """Opens the manifest, its files and those `beside`. Any that the view lacks is lost."""
    disk = Disk(path)
    for _ in range(_ATTEMPTS):
        with ExitStack() as stack:
            before = read_document(disk, NAME)
            view = View(path, read_manifest(disk), stack, (NAME, *beside))
            # A file is removed only after a manifest without it is in place.
            if before == read_document(view, NAME) == read_document(disk, NAME):
                yield view
                return
    raise StorageError(f"the files in {path} change too quickly to be read; try again")
