"""Measures Keyhatch beside nginx and HAProxy. docs/performance.md gives the method."""

import argparse
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

import keyhatch
import peers
import report
import upstream
from lab import Failure, Lab, open_lab
from load import CONNECTIONS, Sample, Subject, measure

# A new peer or scenario is one more entry. nginx beside the baseline, a second nginx, is the control.
SUBJECTS: dict[str, Callable[[Lab, str, upstream.Upstream], Subject]] = {
    "nginx": peers.start_nginx,
    "haproxy": peers.start_haproxy,
    "keyhatch-shim": keyhatch.start_shim,
}
# The most CPU a request may take, as a multiple of nginx's.
TARGETS = {"keyhatch-shim": 2.0}


def benchmark(lab: Lab, names: list[str], rounds: int, seconds: int) -> None:
    api = upstream.start(lab)
    baseline = peers.start_nginx(lab, "the baseline nginx", api)
    subjects = {name: SUBJECTS[name](lab, name, api) for name in names}
    warm_up(lab, baseline, api)

    alone: dict[str, list[Sample]] = {name: [] for name in subjects}
    beside: dict[str, list[list[Sample]]] = {name: [] for name in subjects}
    # Interleaved, so that a slow spell of the machine does not fall on one proxy.
    for number in range(1, rounds + 1):
        for name, subject in subjects.items():
            print(f"round {number} of {rounds}: {name}", file=sys.stderr)
            warm_up(lab, subject, api)
            alone[name] += measure(lab, [subject], seconds)
            beside[name].append(measure(lab, [subject, baseline], seconds))
    checked = [f"{name}: {s.final_check(s.tally)}" for name, s in subjects.items() if s.final_check]

    print(f"\nMedian (least-most) of {rounds} runs of {seconds} s, {CONNECTIONS} connections.")
    report.alone(alone)
    report.side_by_side(beside)
    print("", *checked, sep="\n")
    for name, target in TARGETS.items():
        if name in beside:
            ratio = median(report.ratios(beside[name]))
            verdict = "met" if ratio <= target else "MISSED"
            print(f"{name}: {ratio:.2f} times nginx's CPU a request; the target of {target} is {verdict}")


def warm_up(lab: Lab, subject: Subject, api: upstream.Upstream) -> None:
    """Fills the proxy's pool, which may have emptied since its last turn, and checks its answers byte for byte."""
    measure(lab, [subject], 1, expected_body=api.body)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("expected a whole number above 0")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds keyhatch, such as target/release")
    parser.add_argument("--rounds", type=positive, default=3, help="runs of each kind (default: %(default)s)")
    parser.add_argument("--seconds", type=positive, default=5, help="the length of a run (default: %(default)s)")
    parser.add_argument("--only", action="append", choices=SUBJECTS, help="measure only this; may be repeated")
    options = parser.parse_args()
    names = [name for name in SUBJECTS if name in (options.only or SUBJECTS)]
    # Leaving by an exception stops the processes and removes the folder.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        with open_lab(options.programs) as lab:
            benchmark(lab, names, options.rounds, options.seconds)
    except Failure as failure:
        sys.exit(f"bench FAILED: {failure}")


if __name__ == "__main__":
    main()
