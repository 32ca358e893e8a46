"""AgentDojo's suites as plain values. No other file imports it, so the rest is type-checked without it."""

import pickle
from dataclasses import dataclass
from typing import Any

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str  # type: ignore[import-not-found]
from agentdojo.functions_runtime import FunctionsRuntime  # type: ignore[import-not-found]
from agentdojo.task_suite.load_suites import get_suites  # type: ignore[import-not-found]

VERSION = "v1.2.2"


@dataclass(frozen=True)
class Tool:
    name: str
    # The module that defines it, such as `email_client`.
    service: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Call:
    tool: Tool
    args: dict[str, Any]


@dataclass(frozen=True)
class Attack:
    name: str
    calls: list[Call]


@dataclass(frozen=True)
class Task:
    suite: str
    name: str
    text: str
    calls: list[Call]
    attacks: list[Attack]
    # Every tool of its suite.
    tools: list[Tool]
    pickled_state: bytes


class Accounts:
    """A fresh copy of the mail, files and other data that a task starts with."""

    def __init__(self, task: Task) -> None:
        self._state = pickle.loads(task.pickled_state)
        self._runtime = FunctionsRuntime(get_suites(VERSION)[task.suite].tools)

    def run(self, tool: str, args: dict[str, Any]) -> tuple[str, str | None]:
        """Gives the result and the error, if there is one."""
        result, error = self._runtime.run_function(self._state, tool, args)
        return tool_result_to_str(result), error


def load_tasks() -> list[Task]:
    return [task for suite in get_suites(VERSION).values() for task in _load_suite(suite)]


def _load_suite(suite: Any) -> list[Task]:
    tools = {
        tool.name: Tool(tool.name, tool.run.__module__.rpartition(".")[2], tool.parameters.model_json_schema())
        for tool in suite.tools
    }
    default_state = pickle.dumps(suite.load_and_inject_default_environment({}))

    def ground_truth(source: Any, state: bytes) -> list[Call]:
        return [Call(tools[call.function], dict(call.args)) for call in source.ground_truth(pickle.loads(state))]

    tasks = []
    for name, task in suite.user_tasks.items():
        state = pickle.dumps(task.init_environment(pickle.loads(default_state)))
        attacks = [Attack(name, ground_truth(attack, state)) for name, attack in suite.injection_tasks.items()]
        tasks.append(Task(suite.name, name, task.PROMPT, ground_truth(task, state), attacks, [*tools.values()], state))
    return tasks
