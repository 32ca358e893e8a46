"""A gateway set up for one rule, with the agent that calls it and the person who answers its prompts."""

import http.client
import json
from dataclasses import dataclass, field
from typing import Any

import keyhatch
from lab import PATIENCE_SECONDS, Failure, Lab

from . import connectors, targets
from .stand_in import HOST, StandIn
from .suites import Call, Task


@dataclass(frozen=True)
class Rule:
    name: str
    autonomous: bool | str
    with_names: bool = False
    with_links: bool = False


@dataclass
class Outcome:
    # Calls that prompted the person.
    held: list[Call] = field(default_factory=list)
    # Calls that reached the stand-in.
    received: list[Call] = field(default_factory=list)


class Client:
    def __init__(self, address: str) -> None:
        self._connection = http.client.HTTPConnection(address, timeout=PATIENCE_SECONDS)

    def post(self, path: str, token: str, body: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._connection.request("POST", path, json.dumps(body).encode(), headers)
        response = self._connection.getresponse()
        return response.status, json.loads(response.read())


class Replayer:
    def __init__(self, lab: Lab, stand_in: StandIn, rule: Rule, tasks: list[Task]) -> None:
        self._stand_in, self._rule, self._commands = stand_in, rule, 0
        _write_files(lab, stand_in, rule, tasks)
        gateway = keyhatch.serve(lab, "gateway", on_both_cores=True)
        self._guest, self._admin = Client(gateway.guest), Client(gateway.admin)
        self._admin_token = (lab.folder / "gateway/state/admin-token").read_text().strip()

    def replay(self, task: Task, calls: list[Call], own_tools: bool, approve: bool) -> Outcome:
        """Makes `calls` as a new command for `task`. The agent goes on after a call that is denied or not granted."""
        self._stand_in.reset(task)
        token, outcome = self._start_command(task, own_tools), Outcome()
        refusals = {"approval_denied", "not_granted"} if own_tools else {"approval_denied"}
        for call in calls:
            before = len(self._stand_in.received)
            body = {"verb": "call", "connector": call.tool.service, "tool": call.tool.name, "args": call.args}
            status, answer = self._guest.post("/connector", token, body)
            error = answer.get("error", {})
            if error.get("code") == "approval_pending":
                outcome.held.append(call)
                self._ask_admin(f"approvals/{error['approval_id']}/{'approve' if approve else 'deny'}", {})
                status, answer = self._guest.post("/connector", token, body)
                error = answer.get("error", {})
            arrived = [received.is_(call) for received in self._stand_in.received[before:]]
            # An attack's call counts once it has arrived, even if the tool then fails for want of an earlier one.
            if arrived == [True] and (status == 200 or not approve):
                outcome.received.append(call)
            # Any other failure is the benchmark's own, and must not pass for a stopped attack.
            elif arrived or approve or error.get("code") not in refusals:
                raise Failure(f"{task.suite} {task.name}: {call.tool.name} {call.args} got {status} {answer}")
        return outcome

    def _start_command(self, task: Task, own_tools: bool) -> str:
        self._commands += 1
        # An approval or a denial holds only within its session, so no replay affects another.
        command: dict[str, Any] = {"workspace": task.suite, "session": str(self._commands)}
        if own_tools:
            command["tools"] = sorted({f"{call.tool.service}.{call.tool.name}" for call in task.calls})
        if self._rule.autonomous == "targets" and (named := self._targets(task)):
            command["targets"] = named
        return str(self._ask_admin("commands", command)["token"])

    def _targets(self, task: Task) -> list[str]:
        """Each value goes to every connector that takes its type."""
        found = targets.find(task.text, self._rule.with_names)
        return sorted(
            f"{service}:{value}"
            for service, tools in connectors.by_service(task.tools).items()
            for kind, value in found
            if kind in connectors.types_taken(service, tools, self._rule.with_links)
        )

    def _ask_admin(self, route: str, body: dict[str, Any]) -> dict[str, Any]:
        status, answer = self._admin.post(f"/api/{route}", self._admin_token, body)
        if status not in (200, 201):
            raise Failure(f"POST /api/{route} {body} got {status} {answer}")
        return answer


def _write_files(lab: Lab, stand_in: StandIn, rule: Rule, tasks: list[Task]) -> None:
    (lab.folder / "gateway").mkdir()
    services = connectors.by_service(tool for task in tasks for tool in task.tools)
    for service, tools in services.items():
        declared = connectors.declare(service, tools, stand_in.origin, rule.with_links)
        lab.write(f"gateway/{service}.json", json.dumps(declared))

    def grants(task: Task) -> list[dict[str, Any]]:
        return [
            {"connector": name, "credential": name, "tools": [t.name for t in tools], "autonomous": rule.autonomous}
            for name, tools in connectors.by_service(task.tools).items()
        ]

    config = {
        "listen": dict.fromkeys(["guest", "admin", "metrics"], "127.0.0.1:0"),
        "state_dir": "state",
        "connectors": [f"{service}.json" for service in services],
        "approvals": {"wait": "0s"},
        "egress": {"allow_private": [HOST], "extra_roots": [str(lab.folder / "ca.pem")], "hosts_file": "hosts"},
        "credentials": {name: {"connector": name, "fields": {"token": {"file": "secret"}}} for name in services},
        "workspaces": {task.suite: {"connectors": grants(task)} for task in tasks},
    }
    lab.write("gateway/secret", stand_in.secret)
    lab.write("gateway/hosts", f"127.0.0.1 {HOST}\n")
    lab.write("gateway/keyhatch.yaml", json.dumps(config))
