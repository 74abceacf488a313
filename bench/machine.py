"""The hardware and the versions that a figure was taken with."""

import importlib.metadata
import os
import platform
import re
import subprocess
from pathlib import Path

from bench.errors import BenchError
from bench.processes import program
from tocsin import __version__

_LIBRARIES = ("trio", "hypercorn", "quart-trio", "nats-py")
# Webdis and Nchan have no flag that prints a version, so the package manager is asked.
_PACKAGES = ("wrk", "webdis", "redis-server", "nginx", "libnginx-mod-nchan", "nats-server")


def hardware(scratch: Path) -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{memory_gib:.0f} GiB, {file_system(scratch)}, Linux {platform.release().split('-')[0]}"
    )


def file_system(folder: Path) -> str:
    mounts = _output("findmnt", "--noheadings", "--output=FSTYPE", f"--target={folder}")
    return mounts.splitlines()[-1] if mounts else "unknown file system"


def others_cpu_seconds() -> float:
    """Processor time so far of all but this process and its ended children, stolen time too."""
    ticks = [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]
    idle, waiting_for_disk = ticks[3:5]
    busy_seconds = (sum(ticks) - idle - waiting_for_disk) / os.sysconf("SC_CLK_TCK")
    return busy_seconds - sum(os.times()[:4])


def versions() -> dict[str, str]:
    commit = _output("git", "-C", str(Path(__file__).parent), "describe", "--always", "--dirty")
    found = {
        "tocsin": f"{__version__} ({commit})" if commit else __version__,
        "Python": platform.python_version(),
    }
    found |= {name: importlib.metadata.version(name) for name in _LIBRARIES}
    for name in _PACKAGES:
        version = _output("dpkg-query", "--show", "--showformat=${source:Upstream-Version}", name)
        found[name] = version.partition("+")[0] or "unknown"
    return found


def _output(name: str, *arguments: str) -> str:
    """What the program prints, or nothing where it is missing or fails."""
    try:
        command = [program(name), *arguments]
    except BenchError:
        return ""
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()
