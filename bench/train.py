"""Gives an instrumented build the work from which the compiler learns which code is hot.

Code that never runs here is compiled for size, so this covers more than the benchmark measures.
"""

import argparse
import json
import sys
from pathlib import Path

import keyhatch
import upstream
import workloads
from lab import Failure, Lab, open_lab
from load import Request, Subject, measure
from upstream import HOST, LARGE_PATH, PATH, Upstream

SECONDS = 2
STARTS = 20
REQUESTS_BY_CURL = 3000

TOOL = """
  - name: edit_ticket
    description: Change one ticket.
    method: PUT
    url: https://ORIGIN/projects/{project}/tickets/{number}
    input:
      type: object
      properties:
        project: { type: string }
        number: { type: integer }
        notify: { type: boolean, default: false }
        title: { type: string, maxLength: 200 }
        labels: { type: array, items: { enum: [bug, docs] } }
      required: [project, number, title]
    params: { notify: query }
"""
WORKSPACE = """
  training:
    connectors: [{ connector: tracker, credential: cred_tracker, tools: "*", autonomous: true }]
"""
EDIT = {"title": 'The "export" button\ndoes nothing', "labels": ["bug", "docs"]}
# What an SDK sends with every request.
USUAL_HEADERS = ("Accept: application/json", "Accept-Encoding: gzip, br", "User-Agent: sdk/1.0", "X-Request-Id: 7f3a")


def call(lab: Lab, api: Upstream) -> None:
    folder = keyhatch.write_files(lab, "trained", api)
    with (folder / "tracker.yaml").open("a") as connector, (folder / "keyhatch.yaml").open("a") as config:
        connector.write(TOOL.replace("ORIGIN", f"{HOST}:{api.port}"))
        config.write(WORKSPACE)
    gateway, ticket = keyhatch.serve(lab, "trained"), {"project": "web", "number": 7}
    by_mcp = {"name": "tracker__get_ticket", "arguments": ticket}
    requests = [
        ("bench", "POST", "/connector", keyhatch.CALL),
        ("bench", "GET", f"/to/tracker{PATH}", None),
        ("training", "POST", "/connector", {**keyhatch.CALL, "tool": "edit_ticket", "args": {**ticket, **EDIT}}),
        ("training", "PUT", f"/to/tracker{PATH}?notify=true", EDIT),
        ("training", "POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": by_mcp}),
    ]
    by_new_commands = workloads.with_new_commands(lab, keyhatch.shim(gateway))
    measure(lab, [by_new_commands], 1)
    tally = by_new_commands.tally
    for workspace, method, path, body in requests:
        headers = (f"Authorization: Bearer {gateway.token(workspace)}", "Content-Type: application/json")
        text = json.dumps(body) if body else ""
        request = Request(f"http://{gateway.guest}{path}", method, headers + USUAL_HEADERS, text)
        measure(lab, [Subject(gateway.process, request, tally=tally)], SECONDS)
    gateway.check_records(tally)


def proxy(lab: Lab, api: Upstream) -> None:
    lab.write("large.jsonl", (api.body + "\n") * 16 * 1024)
    gateway, origin = keyhatch.start(lab, "proxying", api), f"{HOST}:{api.port}"
    token, ca = gateway.token("bench"), gateway.cli("ca")
    for use in ("kept-alive", "new-tunnel"):
        request = [gateway.guest, token, origin, PATH, str(ca), api.body, use, str(SECONDS)]
        lab.run("the load", lab.programs / "tunnel_load", *request)

    def curl(workspace: str, trusted: Path, *options: str) -> None:
        through = ["--proxy", f"http://guest:{gateway.token(workspace)}@{gateway.guest}", "--cacert", str(trusted)]
        lab.run("curl", "curl", "--silent", "--show-error", "--fail-early", "--fail", *through, *options)

    curl("bench", ca, "--http2", f"https://{origin}{PATH}#[1-{REQUESTS_BY_CURL}]")
    for version in ("--http1.1", "--http2"):
        curl("export", ca, version, f"https://{origin}{LARGE_PATH}")
    curl("tunnel", api.ca, "--oauth2-bearer", api.secret, f"https://{origin}{LARGE_PATH}")


def start(lab: Lab) -> None:
    config = lab.write("empty.yaml", "state_dir: state-of-runs\n")
    # A container that builds an image cannot make namespaces.
    run = ["run", "--with", "github", "--mode", "mock", "--no-isolation", "--", "nh", "list"]
    for _ in range(STARTS):
        lab.run("keyhatch run", lab.programs / "keyhatch", "--config", config, *run)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/train.py", description=__doc__)
    parser.add_argument(
        "programs", type=Path, nargs="?", help="their folder; without it, only the tools are looked for"
    )
    programs = parser.parse_args().programs
    try:
        Lab.need("curl", "nginx", "openssl", "taskset", "wrk")
        for http2, in_pieces in ((False, False), (False, True), (True, False)) if programs else ():
            with open_lab(programs) as lab:
                api = upstream.start(lab, http2, in_pieces)
                call(lab, api)
                # `tunnel_load` cannot read chunks.
                if not in_pieces:
                    proxy(lab, api)
                start(lab)
    except Failure as failure:
        sys.exit(f"training FAILED: {failure}")


if __name__ == "__main__":
    main()
