"""Prints results as Markdown tables."""

import platform
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from load import Sample


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    processor = f"{facts.get('model name', platform.machine())}, family {facts.get('cpu family', 'unknown')}"
    return f"{processor}; Linux {platform.release()}"


def spread(values: Iterable[float], style: str) -> str:
    ordered = sorted(values)
    if len(ordered) == 1:
        return f"{ordered[0]:{style}}"
    return f"{median(ordered):{style}} ({ordered[0]:{style}}-{ordered[-1]:{style}})"


def ratios(pairs: list[list[Sample]]) -> list[float]:
    return [own.cpu_us / baseline.cpu_us for own, baseline in pairs]


def at_most(what: str, values: list[float], target: float) -> None:
    _verdict(what, values, f"at most {target}", median(values) <= target)


def at_least(what: str, values: list[float], target: float) -> None:
    _verdict(what, values, f"at least {target}", median(values) >= target)


def _verdict(what: str, values: list[float], target: str, is_met: bool) -> None:
    print(f"{what}: {spread(values, '.2f')}; the target of {target} is {'met' if is_met else 'MISSED'}")


def alone(samples: dict[str, list[Sample]]) -> None:
    rows = [
        [
            name,
            spread((run.per_second for run in runs), ",.0f"),
            spread((run.cpu_us for run in runs), ".1f"),
            spread((run.p99_ms for run in runs), ".1f"),
            spread((run.rss_mib for run in runs), ".0f"),
            f"{median(run.busy for run in runs):.0%}",
        ]
        for name, runs in samples.items()
    ]
    _table(["alone", "requests/s", "CPU us/request", "p99 ms", "RSS MiB", "core busy"], rows)


def side_by_side(samples: dict[str, list[list[Sample]]]) -> None:
    rows = [
        [
            name,
            spread(ratios(pairs), ".2f"),
            spread((own.cpu_us for own, _ in pairs), ".1f"),
            spread((baseline.cpu_us for _, baseline in pairs), ".1f"),
        ]
        for name, pairs in samples.items()
    ]
    _table(["beside nginx", "CPU ratio", "own us/request", "nginx's us/request"], rows)


def _table(head: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    print()
    for row in (head, ["-" * width for width in widths], *rows):
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)), "|")
