"""Measures the import of GitHub's whole description, and a gateway that has it loaded, beside `jq .` on that file."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import report
import upstream
from keyhatch import Gateway
from lab import ENV, PATIENCE_SECONDS, Failure, Lab
from load import Request, Subject, measure

BUILD = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).resolve().parent.parent / "target"))
DESCRIPTION = BUILD.resolve() / "tools/node/node_modules/@octokit/openapi/generated/api.github.com.json"
# The upstream answers one path, so both gateways call this operation, added to GitHub's.
TICKET = {
    "operationId": "get_ticket",
    "parameters": [
        {"name": "project", "in": "path", "schema": {"type": "string"}},
        {"name": "number", "in": "path", "schema": {"type": "integer"}},
    ],
}
NINE_MORE = ("get", "list", "create", "update", "lock", "unlock", "get_comment", "list_comments", "create_comment")

CONFIG = f"""
listen: {{ guest: "127.0.0.1:0", admin: "127.0.0.1:0", metrics: "127.0.0.1:0" }}
state_dir: state
threads: 1
connectors: [imported.yaml]
credentials:
  key: {{ connector: imported, fields: {{ token: {{ file: secret }} }} }}
workspaces:
  bench:
    connectors: [{{ connector: imported, credential: key, tools: "*" }}]
limits: {{ max_calls: 1000000000 }}
egress: {{ allow_private: [{upstream.HOST}], extra_roots: [ca.pem], hosts_file: hosts }}
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float


def benchmark(lab: Lab, api: upstream.Upstream, rounds: int, seconds: int) -> None:
    lab.need("jq")
    if not DESCRIPTION.exists():
        raise Failure("this needs GitHub's description from tests/tools/install")
    importing = (lab.programs / "keyhatch", "connector", "import-openapi", "--id", "imported")
    jq, imports, starts = [], [], []
    # First, while this process is small: a child's peak memory counts from its parent's.
    for _ in range(rounds):
        jq.append(_run(lab, "jq.json", "jq", ".", DESCRIPTION))
        imports.append(_run(lab, "github.yaml", *importing, DESCRIPTION))

    description = json.loads(DESCRIPTION.read_bytes())
    description["paths"]["/projects/{project}/tickets/{number}"] = {"get": TICKET}
    extended = (*importing, lab.write("extended.json", json.dumps(description)))
    ten = ["--operation=get_ticket", *(f"--operation=issues_{name}" for name in NINE_MORE)]
    for name, choice in (("whole", []), ("ten", ten)):
        _write_site(lab, name, api)
        _run(lab, f"{name}/imported.yaml", *extended, f"--server=https://{upstream.HOST}:{api.port}", *choice)
    for _ in range(rounds):
        gateway, took = _start(lab, "whole")
        gateway.process.stop()
        starts.append(took)

    subjects = [_subject(_start(lab, name)[0]) for name in ("whole", "ten")]
    measure(lab, subjects, 1, expected_body=api.body)
    calls = report.ratios([measure(lab, subjects, seconds) for _ in range(rounds)])

    baseline = median(run.seconds for run in jq)
    print(
        f"\nMedian (least-most) of {rounds} runs. `jq .` takes {report.spread((run.seconds for run in jq), '.2f')} s."
    )
    report.at_most("import, times jq's time", [run.seconds / baseline for run in imports], 5)
    report.at_most("import, peak MB", [run.peak_mb for run in imports], 500)
    report.at_most("start with every tool, times jq's time", [took / baseline for took in starts], 1)
    # Two like gateways differ by a few percent.
    report.at_most("CPU a call with every tool, times that with ten", calls, 1.05)


def _run(lab: Lab, output: str, *command: str | Path) -> Run:
    """Runs a command on the proxy's core, with its standard output going to the file `output`."""
    errors = lab.folder / "errors.log"
    with (lab.folder / output).open("wb") as stdout, errors.open("wb") as stderr:
        began = time.monotonic()
        pinned = ["taskset", "--cpu-list", str(lab.proxy_core), *command]
        child = subprocess.Popen(pinned, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=ENV)
        lab.cleanup.callback(child.kill)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        took = time.monotonic() - began
    if child.returncode:
        raise Failure(f"{command[0]} failed: {errors.read_text(errors='replace')[-1000:]}")
    return Run(took, usage.ru_maxrss * 1024 / 1e6)


def _write_site(lab: Lab, name: str, api: upstream.Upstream) -> None:
    (lab.folder / name).mkdir()
    lab.write(f"{name}/secret", api.secret)
    lab.write(f"{name}/ca.pem", api.ca.read_text())
    lab.write(f"{name}/hosts", f"127.0.0.1 {upstream.HOST}\n")
    lab.write(f"{name}/keyhatch.yaml", CONFIG)


def _start(lab: Lab, name: str) -> tuple[Gateway, float]:
    """Gives the gateway, and the seconds until it listened. `Process.wait_until` looks too seldom to time that."""
    command = (lab.programs / "keyhatch", "--config", lab.folder / name / "keyhatch.yaml")
    began = time.monotonic()
    process = lab.start(name, lab.proxy_core, *command, "serve")
    while (took := time.monotonic() - began) < PATIENCE_SECONDS:
        process.check_running()
        for line in process.log.read_text().split("\n")[:-1]:
            if '"message":"listening"' in line:
                addresses = json.loads(line)
                return Gateway(
                    lab, process, command, addresses["guest"], addresses["admin"], addresses["metrics"]
                ), took
        time.sleep(0.002)
    raise process.failure(f"did not listen within {PATIENCE_SECONDS} s")


def _subject(gateway: Gateway) -> Subject:
    token = gateway.token("bench")
    call = {"verb": "call", "connector": "imported", "tool": "get_ticket", "args": {"project": "web", "number": 7}}
    headers = (f"Authorization: Bearer {token}", "Content-Type: application/json")
    return Subject(gateway.process, Request(f"http://{gateway.guest}/connector", "POST", headers, json.dumps(call)))
