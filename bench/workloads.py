"""Other kinds of load, each beside Keyhatch's own plain reads."""

import base64
import hmac
import json
import os
import secrets
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median

import keyhatch
import latency
import report
from lab import Lab
from load import CONNECTIONS, Subject, measure
from upstream import HOST, Upstream

# More than one core can serve while it serves another gateway too.
TOKENS_A_SECOND = 50_000
# Few enough that each has ended before the next is due.
LONE_CALLS_A_SECOND = 100
WORKSPACES, TOOLS, RECORDS = 10_000, 2_000, 10_000_000


def writes(lab: Lab, api: Upstream, rounds: int, seconds: int) -> None:
    subjects = [keyhatch.shim(keyhatch.start(lab, tool, api), tool) for tool in ("close_ticket", "get_ticket")]
    measure(lab, subjects, 1, expected_body=api.body)
    runs = [[measure(lab, [subject], seconds)[0] for subject in subjects] for _ in range(rounds)]
    _check_records(subjects)
    print(f"\nWrites, {CONNECTIONS} at a time: median (least-most) of {rounds} runs.")
    for name, samples in zip(("writes", "reads"), zip(*runs, strict=True), strict=True):
        rate, p50 = (run.per_second for run in samples), (run.p50_ms for run in samples)
        print(f"{name}: {report.spread(rate, ',.0f')} a second, p50 {report.spread(p50, '.2f')} ms")
    report.at_least("writes a second, times reads", [w.per_second / r.per_second for w, r in runs], 0.5)

    lab.pin_to_load_core()
    gateway = keyhatch.start(lab, "one-at-a-time", api)
    requests = [keyhatch.shim(gateway, tool).request for tool in ("close_ticket", "get_ticket")]
    lone = [
        [*(median(latency.paced(request, api, 1, LONE_CALLS_A_SECOND)) for request in requests), _sync_us(lab)]
        for _ in range(rounds)
    ]
    write, read, sync = (report.spread(side, ",.0f") for side in zip(*lone, strict=True))
    print(f"\nOne at a time, median us: a write {write}, a read {read}, a sync {sync}")
    report.at_most("what a write adds to a read, in syncs", [(w - r) / s for w, r, s in lone], 2)


def commands(lab: Lab, api: Upstream, rounds: int, seconds: int) -> None:
    fresh, long = (keyhatch.start_shim(lab, name, api) for name in ("fresh", "long"))
    fresh = with_new_commands(lab, fresh)
    ratios = _side_by_side(lab, api, [fresh, long], rounds, seconds)
    _check_records([fresh, long])
    report.at_most("CPU a call with a new command each, times that with one", ratios, 1.25)


def with_new_commands(lab: Lab, subject: Subject) -> Subject:
    key = (lab.folder / subject.process.name / "state/token-secret").read_bytes().strip()

    def tokens(length: int) -> Path:
        return lab.write("tokens", "".join(f"{_token(key)}\n" for _ in range(length * TOKENS_A_SECOND)))

    return replace(subject, request=replace(subject.request, tokens=tokens))


def scale(lab: Lab, api: Upstream, rounds: int, seconds: int) -> None:
    for name, workspaces, tools in (("large", WORKSPACES, TOOLS), ("small", 0, 7)):
        folder = keyhatch.write_files(lab, name, api)
        with (folder / "tracker.yaml").open("a") as connector, (folder / "keyhatch.yaml").open("a") as config:
            url = f"https://{HOST}:{api.port}/things"
            connector.writelines(f'  - {{ name: t{n}, method: GET, url: "{url}/{n}" }}\n' for n in range(tools))
            grant = "connector: tracker, credential: cred_tracker, tools: [get_ticket, t%d]"
            config.writelines(f"  w{n}: {{ connectors: [{{ {grant % (n % tools)} }}] }}\n" for n in range(workspaces))
    first = keyhatch.serve(lab, "large")
    measure(lab, [keyhatch.shim(first)], 1, expected_body=api.body)
    first.process.stop()
    _multiply_records(lab.folder / "large/state/keyhatch.db")
    subjects = [keyhatch.shim(keyhatch.serve(lab, name)) for name in ("large", "small")]
    what = f"CPU a call with {WORKSPACES:,} workspaces, {TOOLS:,} tools and {RECORDS:,} records, times that with few"
    report.at_most(what, _side_by_side(lab, api, subjects, rounds, seconds), 1.1)


def threads(lab: Lab, api: Upstream, rounds: int, seconds: int) -> None:
    for count in (1, 2):
        keyhatch.write_files(lab, f"threads-{count}", api, count)
    subjects = [keyhatch.shim(keyhatch.serve(lab, f"threads-{count}", on_both_cores=True)) for count in (1, 2)]
    measure(lab, subjects, 1, expected_body=api.body)
    runs = [[measure(lab, [subject], seconds)[0].per_second for subject in subjects] for _ in range(rounds)]
    _check_records(subjects)
    print(f"\nCalls a second with two threads, times that with one: {report.spread((b / a for a, b in runs), '.2f')}")


def _side_by_side(lab: Lab, api: Upstream, subjects: list[Subject], rounds: int, seconds: int) -> list[float]:
    measure(lab, subjects, 1, expected_body=api.body)
    print()
    return report.ratios([measure(lab, subjects, seconds) for _ in range(rounds)])


def _check_records(subjects: list[Subject]) -> None:
    for subject in subjects:
        if subject.final_check:
            subject.final_check(subject.tally)


def _sync_us(lab: Lab) -> float:
    """To overwrite one page of the database's size and sync it, at the pace of the lone calls."""
    took, page = [], os.urandom(16384)
    with (lab.folder / "synced").open("wb") as file:
        for _ in range(LONE_CALLS_A_SECOND):
            time.sleep(1 / LONE_CALLS_A_SECOND)
            began = time.perf_counter()
            os.pwrite(file.fileno(), page, 0)
            os.fsync(file.fileno())
            took.append((time.perf_counter() - began) * 1e6)
    return median(took)


def _token(key: bytes) -> str:
    def encoded(data: bytes) -> bytes:
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    claims = {"ws": "bench", "cmd": f"cmd_{time.time_ns():x}{secrets.token_hex(6)}", "exp": int(time.time()) + 900}
    signed = encoded(b'{"alg":"HS256","typ":"JWT"}') + b"." + encoded(json.dumps(claims).encode())
    return (signed + b"." + encoded(hmac.digest(key, signed, "sha256"))).decode()


def _multiply_records(database: Path) -> None:
    """Copies a real record, as of other commands in the past. The copies fill the indexes, but do not verify."""
    with closing(sqlite3.connect(database, isolation_level=None)) as store:
        store.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
            WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {RECORDS}),
                model AS MATERIALIZED (SELECT * FROM entries WHERE kind = 'call' LIMIT 1)
            INSERT INTO entries (chain, position, kind, id, time, workspace, command, actor, body, mac)
                SELECT chain, n, kind, id, time - {RECORDS} + n, 'w' || (n / 100 % {WORKSPACES}),
                    printf('cmd_0%026x', n / 100), actor, body, mac
                FROM copies CROSS JOIN model;
            UPDATE tallied SET seq = (SELECT max(seq) FROM entries), spanned = (SELECT max(seq) FROM entries);
        """)
    os.sync()
