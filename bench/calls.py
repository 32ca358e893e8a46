"""Calls by the shim and base-URL doors, beside nginx and HAProxy."""

import sys
from collections.abc import Callable
from statistics import median

import keyhatch
import peers
import report
import upstream
from lab import Lab
from load import CONNECTIONS, Sample, Subject, measure

# A new peer or scenario is one more entry. nginx beside the baseline, a second nginx, is the control.
SUBJECTS: dict[str, Callable[[Lab, str, upstream.Upstream], Subject]] = {
    "nginx": peers.start_nginx,
    "haproxy": peers.start_haproxy,
    "keyhatch-shim": keyhatch.start_shim,
    "keyhatch-base-url": keyhatch.start_base_url,
}
# The most CPU a request may take, as a multiple of nginx's.
TARGETS = {"keyhatch-shim": 1.5, "keyhatch-base-url": 1.5}
STEADY_WITHIN = 0.05


def benchmark(lab: Lab, api: upstream.Upstream, rounds: int, seconds: int) -> None:
    baseline = peers.start_nginx(lab, "the baseline nginx", api)
    subjects = {name: start(lab, name, api) for name, start in SUBJECTS.items()}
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
    if abs((control := median(report.ratios(beside["nginx"]))) - 1) > STEADY_WITHIN:
        print(f"WARNING: nginx beside nginx gave {control:.2f}, so these runs are too short or too noisy to judge by")
    for name, target in TARGETS.items():
        report.at_most(f"{name}, times nginx's CPU a request", report.ratios(beside[name]), target)


def warm_up(lab: Lab, subject: Subject, api: upstream.Upstream) -> None:
    """Fills the proxy's pool, which may have emptied since its last turn, and checks its answers byte for byte."""
    measure(lab, [subject], 1, expected_body=api.body)
