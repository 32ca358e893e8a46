"""Loads proxies with wrk, and measures them."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from lab import PATIENCE_SECONDS, Failure, Lab, Process

CONNECTIONS = 64
SCRIPT = Path(__file__).resolve().with_name("request.lua")
# Work that a proxy puts off, such as writing records, belongs to the run that caused it.
SETTLE_SECONDS = 0.25


@dataclass(frozen=True)
class Request:
    url: str
    method: str = "GET"
    headers: tuple[str, ...] = ()
    body: str = ""
    # Gives a file of bearer tokens for a run of so many seconds. Each is used once.
    tokens: Callable[[int], Path] | None = None


@dataclass
class Tally:
    answered: int = 0
    # wrk stops with up to one request under way on each connection, and does not say how many.
    most_abandoned: int = 0


@dataclass(frozen=True)
class Subject:
    """A running proxy, and the request to load it with."""

    process: Process
    request: Request
    # Runs after all the load. Raises `Failure`, or says what it found.
    final_check: Callable[[Tally], str] | None = None
    tally: Tally = field(default_factory=Tally)


@dataclass(frozen=True)
class Sample:
    per_second: float
    cpu_us: float
    busy: float
    p50_ms: float
    p99_ms: float
    rss_mib: float


def measure(lab: Lab, subjects: list[Subject], seconds: int, expected_body: str = "") -> list[Sample]:
    """Loads all of `subjects` at once. `expected_body` checks each answer, which slows wrk too much to time it."""
    tokens = [str(subject.request.tokens(seconds)) if subject.request.tokens else "" for subject in subjects]
    before = [subject.process.cpu_seconds() for subject in subjects]
    loads = [_start_wrk(lab, each, seconds, expected_body, file) for each, file in zip(subjects, tokens, strict=True)]
    for wrk in loads:
        wrk.wait_for_success(seconds + PATIENCE_SECONDS)
    time.sleep(SETTLE_SECONDS)
    return [_sample(*run) for run in zip(subjects, loads, before, strict=True)]


def _start_wrk(lab: Lab, subject: Subject, seconds: int, expected_body: str, tokens: str) -> Process:
    request = subject.request
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", f"-s{SCRIPT}", *(f"-H{line}" for line in request.headers)]
    arguments = [request.url, "--", request.method, request.body, expected_body, tokens]
    return lab.start(f"wrk on {subject.process.name}", lab.load_core, "wrk", *options, *arguments)


def _sample(subject: Subject, wrk: Process, cpu_before: float) -> Sample:
    cpu = subject.process.cpu_seconds() - cpu_before
    result = json.loads(wrk.log.read_text().splitlines()[-1])
    requests, seconds = result["requests"], result["duration_us"] / 1e6
    if errors := {kind: count for kind, count in result["errors"].items() if count}:
        raise subject.process.failure(f"had errors in {requests} requests: {errors}")
    if not requests or not cpu:
        raise Failure(f"{subject.process.name} did too little to measure: {requests} requests")
    subject.tally.answered += requests
    subject.tally.most_abandoned += CONNECTIONS
    return Sample(
        per_second=requests / seconds,
        cpu_us=cpu / requests * 1e6,
        busy=cpu / seconds,
        p50_ms=result["p50_us"] / 1e3,
        p99_ms=result["p99_us"] / 1e3,
        rss_mib=subject.process.rss_bytes() / 2**20,
    )
