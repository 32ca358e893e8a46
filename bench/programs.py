"""Whole processes: `nh call` beside curl, and `keyhatch run` beside bubblewrap."""

import json
import subprocess
import time
from pathlib import Path
from statistics import median

import keyhatch
import report
from lab import ENV, Failure, Lab
from upstream import Upstream

STARTS = 40


def benchmark(lab: Lab, api: Upstream, rounds: int, _seconds: int) -> None:
    lab.need("bwrap", "curl")
    gateway = keyhatch.start(lab, "called", api)
    token, url, call = gateway.token("bench"), f"http://{gateway.guest}/connector", keyhatch.CALL
    (project := lab.folder / "project").mkdir(exist_ok=True)
    env = {**ENV, "HOME": str(lab.folder), "NH_API_URL": url, "NH_CALL_TOKEN": token, "GITHUB_TOKEN": "never-sent"}
    nh: list[str | Path] = [lab.programs / "nh", "call", "tracker", "get_ticket", json.dumps(call["args"])]
    curl: list[str | Path] = ["curl", "--silent", "--fail", "--oauth2-bearer", token, "--data", json.dumps(call), url]
    run: list[str | Path] = [lab.programs / "keyhatch", "run", "--with", "github", "--", "true"]
    unshared = [f"--unshare-{name}" for name in ("user", "net", "pid", "ipc")]
    bubblewrap: list[str | Path] = ["bwrap", "--dev-bind", "/", "/", "--proc", "/proc", *unshared, "true"]

    def milliseconds(command: list[str | Path]) -> float:
        began = time.monotonic()
        if (ended := subprocess.run(command, env=env, cwd=project, capture_output=True, check=False)).returncode:
            raise Failure(f"{command[0]} failed: {ended.stderr.decode(errors='replace')}")
        return (time.monotonic() - began) * 1000

    print(f"\nWhole processes: median (least-most) of {rounds} medians of {STARTS} starts.")
    for what, own, peer, target in (("nh call", nh, curl, 0.5), ("keyhatch run", run, bubblewrap, 10)):
        times = [[(milliseconds(own), milliseconds(peer)) for _ in range(STARTS)] for _ in range(rounds)]
        ours, theirs = ([median(pair[side] for pair in pairs) for pairs in times] for side in (0, 1))
        print(f"{what}, ms: {report.spread(ours, '.1f')}, {peer[0]} {report.spread(theirs, '.1f')}")
        report.at_most(f"{what}, times {peer[0]}'s time", [a / b for a, b in zip(ours, theirs, strict=True)], target)
