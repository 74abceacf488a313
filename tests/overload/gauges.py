"""What a server process holds, as Linux reports it."""

from contextlib import suppress
from pathlib import Path

import pytest

needs_proc = pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads /proc")

MIB = 1024 * 1024


def memory_bytes(server, field="VmRSS"):
    """Resident now; or with VmHWM, the most that it has ever been."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def descriptors(server):
    return len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))


def disk_bytes(server):
    total = 0
    for path in server.data.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total
