"""A temporary folder, two cores, and the processes that a run starts."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# The user's own Keyhatch settings must not reach the gateway. Debian keeps servers in sbin.
ENV = {"PATH": os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin", "LC_ALL": "C"}
PATIENCE_SECONDS = 30


class Failure(Exception):
    """The run cannot go on, or its figures cannot be trusted."""


@dataclass(frozen=True)
class Process:
    name: str
    child: subprocess.Popen[bytes]
    log: Path

    def failure(self, what: str) -> Failure:
        tail = self.log.read_text(errors="replace").splitlines()[-10:]
        return Failure("\n  ".join([f"{self.name} {what}", *tail]))

    def check_running(self) -> None:
        if self.child.poll() is not None:
            raise self.failure(f"exited with status {self.child.returncode}")

    def wait_until(self, what: str, found: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            self.check_running()
            if result := found():
                return result
            time.sleep(0.05)
        raise self.failure(f"did not {what} within {PATIENCE_SECONDS} s")

    def wait_for_port(self, port: int) -> None:
        def accepts() -> bool:
            with socket.socket() as probe:
                probe.settimeout(1)
                return probe.connect_ex(("127.0.0.1", port)) == 0

        self.wait_until("listen", accepts)

    def wait_for_success(self, seconds: float) -> None:
        try:
            status = self.child.wait(seconds)
        except subprocess.TimeoutExpired:
            raise self.failure(f"did not end within {seconds:g} s") from None
        if status != 0:
            raise self.failure(f"exited with status {status}")

    def cpu_seconds(self) -> float:
        """User and system time of all its threads."""
        self.check_running()
        # The id that `clock_getcpuclockid` gives on Linux. /proc counts only in ticks of 10 ms.
        return time.clock_gettime(~self.child.pid << 3 | 2)

    def rss_bytes(self) -> int:
        self.check_running()
        return int(Path(f"/proc/{self.child.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def peak_bytes(self) -> int:
        self.check_running()
        return int(Path(f"/proc/{self.child.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024

    def stop(self) -> None:
        self.child.terminate()
        try:
            self.child.wait(5)
        except subprocess.TimeoutExpired:
            self.child.kill()
            self.child.wait()


@dataclass(frozen=True)
class Lab:
    folder: Path
    programs: Path
    load_core: int
    proxy_core: int
    cleanup: ExitStack

    @staticmethod
    def need(*tools: str) -> None:
        if missing := [tool for tool in tools if not shutil.which(tool, path=ENV["PATH"])]:
            raise Failure(f"these are not on PATH: {', '.join(missing)}; docs/performance.md says how to get them")

    def pin_to_load_core(self) -> None:
        """For a part whose load comes from this process."""
        self.cleanup.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {self.load_core})

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text)
        return path

    def start(self, name: str, core: int | str, *command: str | Path) -> Process:
        with tempfile.NamedTemporaryFile(dir=self.folder, suffix=".log", delete=False) as log:
            child = subprocess.Popen(
                ["taskset", "--cpu-list", str(core), *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=ENV,
            )
        process = Process(name, child, Path(log.name))
        self.cleanup.callback(process.stop)
        return process

    def run(self, name: str, *command: str | Path, seconds: float = PATIENCE_SECONDS) -> Path:
        """Runs a command to its end, and gives the file that holds its output."""
        process = self.start(name, self.load_core, *command)
        process.wait_for_success(seconds)
        return process.log


@contextmanager
def open_lab(programs: Path, tools: tuple[str, ...] = ("nginx", "wrk")) -> Iterator[Lab]:
    if not hasattr(os, "sched_getaffinity") or len(cores := sorted(os.sched_getaffinity(0))) < 2:
        raise Failure("this needs Linux and two cores: one for the proxy, one for the load and the upstream")
    Lab.need("openssl", "taskset", *tools)
    if not os.access(programs / "keyhatch", os.X_OK):
        raise Failure(f"there is no keyhatch in {programs}; `make build` puts one in target/release")
    with tempfile.TemporaryDirectory(prefix="keyhatch-bench-") as folder, ExitStack() as cleanup:
        yield Lab(Path(folder), programs.resolve(), cores[0], cores[1], cleanup)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
