"""Whole processes: `nh call` beside curl, and `keyhatch run` beside bubblewrap."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from statistics import median

import bubblewrap
import keyhatch
import report
from lab import ENV, Failure, Lab
from upstream import Upstream

STARTS = 40
PROJECT_FILES = 100

Command = list[str | Path]


@dataclass(frozen=True)
class Shell:
    """Where commands are run."""

    folder: Path
    env: dict[str, str]

    def run(self, *command: str | Path) -> str:
        ended = subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, check=False)
        if ended.returncode:
            raise Failure(f"{command[0]} failed: {ended.stderr.decode(errors='replace')}")
        return ended.stdout.decode()

    def milliseconds(self, command: Command) -> float:
        began = time.monotonic()
        self.run(*command)
        return (time.monotonic() - began) * 1000


def benchmark(lab: Lab, api: Upstream, rounds: int, _seconds: int) -> None:
    lab.need("bwrap", "curl", "git")
    print(f"\nWhole processes: median (least-most) of {rounds} medians of {STARTS} starts.")
    gateway = keyhatch.start(lab, "called", api)
    token, url, call = gateway.token("bench"), f"http://{gateway.guest}/connector", keyhatch.CALL
    nh: Command = [lab.programs / "nh", "call", "tracker", "get_ticket", json.dumps(call["args"])]
    curl: Command = ["curl", "--silent", "--fail", "--oauth2-bearer", token, "--data", json.dumps(call), url]
    _compare("nh call", Shell(lab.folder, {**ENV, "NH_API_URL": url, "NH_CALL_TOKEN": token}), nh, curl, rounds, 0.5)
    gateway.process.stop()

    run: Command = [lab.programs / "keyhatch", "run", "--with", "github", "--"]
    # A second run in one project has less to do, so the sandbox that bubblewrap copies is in a twin.
    with _sandbox(_new_project(lab, "twin", run), run) as mountinfo:
        peer: Command = [*bubblewrap.like(mountinfo), "true"]
        _compare("keyhatch run", _new_project(lab, "user", run), [*run, "true"], peer, rounds, 5)


def _compare(what: str, shell: Shell, own: Command, peer: Command, rounds: int, target: float) -> None:
    times = [[(shell.milliseconds(own), shell.milliseconds(peer)) for _ in range(STARTS)] for _ in range(rounds)]
    ours, theirs = ([median(pair[side] for pair in pairs) for pairs in times] for side in (0, 1))
    print(f"{what}, ms: {report.spread(ours, '.1f')}, {peer[0]} {report.spread(theirs, '.1f')}")
    report.at_most(f"{what}, times {peer[0]}'s time", [a / b for a, b in zip(ours, theirs, strict=True)], target)


def _new_project(lab: Lab, user: str, run: Command) -> Shell:
    """A git project with a remote, for a user who has used `run` before."""
    home, project = lab.folder / user / "home", lab.folder / user / "project"
    for folder in (home, project / "src"):
        folder.mkdir(parents=True)
    for number in range(PROJECT_FILES):
        (project / f"src/module_{number}.py").write_text(f"NUMBER = {number}\n")
    (home / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.test\n")
    shell = Shell(project, {**ENV, "HOME": str(home), "GITHUB_TOKEN": "never-sent"})
    for words in ("init", "remote add origin https://github.com/acme/web.git", "add .", "commit --message Start"):
        shell.run("git", *words.split())
    shell.run(*run, "true")
    return shell


@contextmanager
def _sandbox(shell: Shell, run: Command) -> Iterator[str]:
    """Keeps a run going, and gives its mount table."""
    command: Command = [*run, "sh", "-c", f"cat {bubblewrap.MOUNTINFO}; echo; exec cat"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=shell.env, cwd=shell.folder, stdin=pipe, stdout=pipe, stderr=pipe) as child:
        assert child.stdout and child.stderr
        if not (table := b"".join(takewhile(lambda line: line != b"\n", child.stdout))):
            raise Failure(f"keyhatch run failed: {child.stderr.read().decode(errors='replace')}")
        yield table.decode()
        child.communicate()
