"""Builds the bubblewrap command that makes the mounts which a sandbox has."""

import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lab import ENV, Failure

MOUNTINFO = Path("/proc/self/mountinfo")
# bubblewrap covers parts of /proc by itself.
PROC = Path("/proc")


@dataclass(frozen=True)
class Mount:
    id: str
    parent: str
    device: str
    root: Path
    point: Path
    is_writable: bool


def like(mountinfo: str) -> list[str | Path]:
    """`mountinfo` is that of a sandbox that is still running, so that the sources of its mounts exist."""
    host = _parse(MOUNTINFO.read_text())
    unshared = [f"--unshare-{name}" for name in ("user", "net", "pid", "ipc")]
    command: list[str | Path] = ["bwrap", *unshared, "--ro-bind", "/", "/", "--proc", PROC]
    added = _added(mountinfo, host)
    for mount in added:
        holders = (it for it in host if it.device == mount.device and mount.root.is_relative_to(it.root))
        if holder := next(holders, None):
            source = holder.point / mount.root.relative_to(holder.root)
            command += ["--bind" if mount.is_writable else "--ro-bind", source, _destination(mount, source)]
        else:
            command += ["--tmpfs", mount.point]
    ended = subprocess.run([*command, "cat", MOUNTINFO], env=ENV, capture_output=True, text=True, check=False)
    made = _added(ended.stdout, host) if ended.returncode == 0 else []
    if len(made) != len(added):
        missing = Counter(it.point for it in added) - Counter(it.point for it in made)
        raise Failure(f"bubblewrap made {len(made)} mounts of {len(added)}: {ended.stderr or list(missing)}")
    print(f"Both make {len(added)} mounts, beside a read-only root and a new /proc.")
    return command


def _destination(mount: Mount, source: Path) -> Path:
    """bubblewrap cannot mount on a link, so it gets the file that the link names."""
    return source.resolve() if mount.point.is_symlink() else mount.point


def _added(mountinfo: str, host: list[Mount]) -> list[Mount]:
    """The mounts that the host lacks, in an order in which they can be made."""
    mounts = _parse(mountinfo)

    def under(parent: Mount) -> Iterator[Mount]:
        # Of two mounts with one parent, one that covers the other came later.
        for child in sorted((it for it in mounts if it.parent == parent.id), key=lambda it: -len(it.point.parts)):
            yield child
            yield from under(child)

    inherited = {(it.device, it.root, it.point) for it in host}
    own = under(next(it for it in mounts if it.point == Path("/")))
    return [it for it in own if (it.device, it.root, it.point) not in inherited and not it.point.is_relative_to(PROC)]


def _parse(mountinfo: str) -> list[Mount]:
    def path(escaped: str) -> Path:
        return Path(re.sub(r"\\([0-7]{3})", lambda digits: chr(int(digits[1], 8)), escaped))

    lines = (line.split() for line in mountinfo.splitlines())
    return [Mount(it[0], it[1], it[2], path(it[3]), path(it[4]), it[5].startswith("rw")) for it in lines]
