"""Keyhatch as it is deployed, and the check that it recorded every call."""

import http.client
import json
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from lab import PATIENCE_SECONDS, Failure, Lab, Process
from load import Request, Subject, Tally
from upstream import HOST, PATH, Upstream

CALL = {"verb": "call", "connector": "tracker", "tool": "get_ticket", "args": {"project": "web", "number": 7}}

CONNECTOR = """
schema: 1
id: tracker
name: Tracker
description: Tickets in the team's tracker.
category: development
hosts: ["ORIGIN"]
auth:
  type: bearer
  fields: [{ key: token, label: Token, type: secret, required: true }]
tools:
  - name: get_ticket
    description: Get one ticket.
    method: GET
    url: https://ORIGIN/projects/{project}/tickets/{number}
    input:
      type: object
      properties:
        project: { type: string, pattern: "^[a-z][a-z0-9-]*$" }
        number: { type: integer, minimum: 1 }
      required: [project, number]
    params: { project: { audit: true } }
  - name: close_ticket
    description: Close one ticket.
    method: POST
    url: https://ORIGIN/projects/{project}/tickets/{number}
    input:
      type: object
      properties:
        project: { type: string, pattern: "^[a-z][a-z0-9-]*$" }
        number: { type: integer, minimum: 1 }
      required: [project, number]
    params: { project: { audit: true } }
  - { name: export, description: Get every ticket., method: GET, url: "https://ORIGIN/export" }
"""

CONFIG = f"""
listen: {{ guest: "127.0.0.1:0", admin: "127.0.0.1:0", metrics: "127.0.0.1:0" }}
state_dir: state
threads: THREADS
connectors: [tracker.yaml]
limits: {{ max_calls: 1000000000, max_connections: 100000, max_tunnels: 100000 }}
egress: {{ allow_private: [{HOST}], extra_roots: [ca.pem], hosts_file: hosts }}
credentials:
  cred_tracker: {{ connector: tracker, fields: {{ token: {{ file: secret }} }} }}
workspaces:
  bench:
    actor: user_17
    connectors:
      - connector: tracker
        credential: cred_tracker
        tools: [get_ticket, {{ name: close_ticket, autonomous: true }}]
        where: {{ project: [web, "docs-*"] }}
  export:
    connectors: [{{ connector: tracker, credential: cred_tracker, tools: [export] }}]
  tunnel:
    allow: ["ORIGIN"]
"""


@dataclass(frozen=True)
class Gateway:
    lab: Lab
    process: Process
    command: tuple[str | Path, ...]
    guest: str
    admin: str
    metrics: str

    def cli(self, *words: str, seconds: float = PATIENCE_SECONDS) -> Path:
        return self.lab.run(f"keyhatch {' '.join(words)}", *self.command, *words, seconds=seconds)

    def token(self, workspace: str) -> str:
        return self.cli("token", "mint", "--workspace", workspace, "--ttl", "12h").read_text().strip()

    def check_records(self, tally: Tally) -> str:
        counted = self.metric("keyhatch_calls_total")
        self.process.child.terminate()
        self.process.wait_for_success(PATIENCE_SECONDS)
        seconds = PATIENCE_SECONDS + counted / 5000
        self.cli("audit", "verify", seconds=seconds)
        with self.cli("audit", "list", "--json", seconds=seconds).open() as lines:
            endings = Counter((record["outcome"], record.get("status")) for record in map(json.loads, lines))
        recorded = endings.total()
        found = f"{recorded:,} records, {counted:,} calls in /metrics, {tally.answered:,} answers read by wrk"
        if recorded != counted or not tally.answered <= recorded <= tally.answered + tally.most_abandoned:
            raise Failure(f"the records do not match the calls: {found}")
        if set(endings) != {("ok", 200)}:
            raise Failure(f"some calls were not recorded as ok: {dict(endings)}")
        return f"{found} (which left up to {tally.most_abandoned} unread); the chain verifies"

    def metric(self, name: str) -> int:
        with closing(http.client.HTTPConnection(self.metrics, timeout=PATIENCE_SECONDS)) as connection:
            connection.request("GET", "/metrics")
            lines = connection.getresponse().read().decode().splitlines()
        return sum(int(line.split()[-1]) for line in lines if line.startswith((f"{name}{{", f"{name} ")))


def start_shim(lab: Lab, name: str, upstream: Upstream) -> Subject:
    return shim(start(lab, name, upstream))


def shim(gateway: Gateway, tool: str = "get_ticket") -> Subject:
    headers = (f"Authorization: Bearer {gateway.token('bench')}", "Content-Type: application/json")
    request = Request(f"http://{gateway.guest}/connector", "POST", headers, json.dumps({**CALL, "tool": tool}))
    return Subject(gateway.process, request, gateway.check_records)


def start_base_url(lab: Lab, name: str, upstream: Upstream) -> Subject:
    gateway = start(lab, name, upstream)
    headers = (f"Authorization: Bearer {gateway.token('bench')}",)
    request = Request(f"http://{gateway.guest}/to/tracker{PATH}", headers=headers)
    return Subject(gateway.process, request, gateway.check_records)


def start(lab: Lab, name: str, upstream: Upstream) -> Gateway:
    write_files(lab, name, upstream)
    return serve(lab, name)


def write_files(lab: Lab, name: str, upstream: Upstream, threads: int = 1) -> Path:
    """Gives their folder. The last key of the connector is `tools`, and that of the configuration `workspaces`."""
    (lab.folder / name).mkdir()
    origin = f"{HOST}:{upstream.port}"
    lab.write(f"{name}/tracker.yaml", CONNECTOR.replace("ORIGIN", origin))
    lab.write(f"{name}/secret", upstream.secret)
    lab.write(f"{name}/ca.pem", upstream.ca.read_text())
    lab.write(f"{name}/hosts", f"127.0.0.1 {HOST}\n")
    return lab.write(f"{name}/keyhatch.yaml", CONFIG.replace("ORIGIN", origin).replace("THREADS", str(threads))).parent


def serve(lab: Lab, name: str, on_both_cores: bool = False) -> Gateway:
    command = (lab.programs / "keyhatch", "--config", lab.folder / name / "keyhatch.yaml")
    process = lab.start(
        name, f"{lab.load_core},{lab.proxy_core}" if on_both_cores else lab.proxy_core, *command, "serve"
    )

    def listening() -> str | None:
        whole_lines = process.log.read_text().split("\n")[:-1]
        return next((line for line in whole_lines if '"message":"listening"' in line), None)

    addresses = json.loads(process.wait_until("listen", listening))
    return Gateway(lab, process, command, addresses["guest"], addresses["admin"], addresses["metrics"])
