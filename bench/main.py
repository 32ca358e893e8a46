"""Measures Keyhatch beside its peers. docs/performance.md gives the method."""

import argparse
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import calls
import clients
import growth
import idle
import importing
import latency
import model_calls
import programs
import proxying
import report
import upstream
import workloads
from lab import Failure, Lab, open_lab

PARTS: dict[str, Callable[[Lab, upstream.Upstream, int, int], None]] = {
    "import": importing.benchmark,
    "calls": calls.benchmark,
    "model": model_calls.benchmark,
    "latency": latency.benchmark,
    "writes": workloads.writes,
    "commands": workloads.commands,
    "threads": workloads.threads,
    "intercepted": proxying.intercepted,
    "downloads": proxying.downloads,
    "programs": programs.benchmark,
    "clients": clients.benchmark,
    "idle": idle.benchmark,
    "scale": workloads.scale,
    "changes": growth.changes,
    "lists": growth.lists,
}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("expected a whole number above 0")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds keyhatch, such as target/release")
    parser.add_argument("--rounds", type=positive, default=3, help="runs of each kind (default: %(default)s)")
    parser.add_argument("--seconds", type=positive, default=5, help="the length of a run (default: %(default)s)")
    parser.add_argument("--only", action="append", choices=PARTS, help="measure only this; may be repeated")
    options = parser.parse_args()
    # Leaving by an exception stops the processes and removes the folder.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    print(report.machine())
    try:
        for name in options.only or PARTS:
            print(f"\n== {name}", flush=True)
            with open_lab(options.programs) as lab:
                PARTS[name](lab, upstream.start(lab), options.rounds, options.seconds)
    except Failure as failure:
        sys.exit(f"bench FAILED: {failure}")


if __name__ == "__main__":
    main()
