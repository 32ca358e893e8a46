"""Compares the CPU that builds of Keyhatch take for a call. docs/performance.md gives the method."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import keyhatch
import model_calls
import report
import upstream
from calls import warm_up
from lab import Failure, open_lab
from load import Sample, measure
from main import positive


def compare(baseline: Path, others: list[Path], rounds: int, seconds: int) -> None:
    with open_lab(baseline) as lab:
        api = upstream.start(lab)
        first, *rest = (
            keyhatch.start_shim(replace(lab, programs=folder.resolve()), f"build-{number}", api)
            for number, folder in enumerate([baseline, *others])
        )
        pairs: list[list[list[Sample]]] = [[] for _ in rest]
        for subject in (first, *rest):
            warm_up(lab, subject, api)
        for _ in range(rounds):
            for subject, samples in zip(rest, pairs, strict=True):
                samples.append(measure(lab, [subject, first], seconds))
    print(f"CPU for a call, as a multiple of {baseline}'s: median (least-most) of {rounds} runs of {seconds} s.")
    for folder, samples in zip(others, pairs, strict=True):
        print(f"{folder}: {report.spread(report.ratios(samples), '.3f')}")


def compare_model_calls(baseline: Path, others: list[Path], rounds: int, seconds: int) -> None:
    with open_lab(baseline) as lab:
        lab.pin_to_load_core()
        api, call = model_calls.start_api(lab), model_calls.Call.of(model_calls.REQUEST_BYTES)
        first, *rest = (
            model_calls.start_gateway(replace(lab, programs=folder.resolve()), f"build-{number}", api)
            for number, folder in enumerate([baseline, *others])
        )
        model_calls.cpu_us([first, *rest], call, 1)
        for events, gap in model_calls.GAPS.items():
            for folder, gateway in zip(others, rest, strict=True):
                paced = replace(call, gap_seconds=gap)
                runs = [model_calls.cpu_us([gateway, first], paced, seconds) for _ in range(rounds)]
                print(f"{folder}, events {events}: {report.spread((a / b for a, b in runs), '.3f')}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    parser.add_argument("baseline", type=Path, help="a folder that holds keyhatch")
    parser.add_argument("others", type=Path, nargs="+", help="folders to compare with it; itself shows the error")
    parser.add_argument("--rounds", type=positive, default=9, help="runs of each pair (default: %(default)s)")
    parser.add_argument("--seconds", type=positive, default=2, help="the length of a run (default: %(default)s)")
    parser.add_argument("--model", action="store_true", help="make model calls, not shim calls")
    options = parser.parse_args()
    chosen = compare_model_calls if options.model else compare
    try:
        chosen(options.baseline, options.others, options.rounds, options.seconds)
    except Failure as failure:
        sys.exit(f"bench FAILED: {failure}")


if __name__ == "__main__":
    main()
