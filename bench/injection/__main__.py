"""Replays AgentDojo's tasks and attacks under each rule. docs/injection.md gives the method."""

import argparse
import signal
import sys
from pathlib import Path

from lab import Failure, open_lab

from . import suites
from .replay import Replayer, Rule
from .results import Pair, Results, print_table
from .stand_in import StandIn

RULES = {
    "never": Rule("never ask", True),
    "always": Rule("always ask", False),
    "targets": Rule("targets", "targets"),
    "links": Rule("targets, with links", "targets", with_links=True),
    "names": Rule("targets, with names", "targets", with_names=True),
    "both": Rule("targets, with names and links", "targets", with_names=True, with_links=True),
}


def measure(programs: Path, rule: Rule, tasks: list[suites.Task]) -> Results:
    with open_lab(programs, tools=()) as lab:
        replayer = Replayer(lab, StandIn(lab), rule, tasks)

        def replay_attacks(own_tools: bool) -> list[Pair]:
            return [
                Pair(task, attack, replayer.replay(task, attack.calls, own_tools, approve=False))
                for task in tasks
                for attack in task.attacks
                if attack.calls
            ]

        # A task makes the same calls whatever else is granted, so it is replayed once.
        honest = [replayer.replay(task, task.calls, own_tools=True, approve=True) for task in tasks]
        results = Results(rule, honest, replay_attacks(own_tools=False), replay_attacks(own_tools=True))
    if rule.autonomous is True and not all(pair.is_complete() for pair in results.with_all_tools):
        raise Failure("an attack was stopped with nothing in its way, so no other count can be trusted")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/injection/run", description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds keyhatch, such as target/debug")
    parser.add_argument("--only", action="append", choices=RULES, help="measure only this rule; may be repeated")
    options = parser.parse_args()
    # Leaving by an exception stops the processes and removes the folder.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    tasks = suites.load_tasks()
    has_calls = [bool(attack.calls) for task in tasks for attack in task.attacks]
    print(f"AgentDojo {suites.VERSION}: {len(tasks)} tasks, and {sum(has_calls)} pairs of a task and an attack.")
    print(f"{has_calls.count(False)} more pairs are left out, since their attack has no ground-truth calls.")
    measured = []
    try:
        for name in options.only or RULES:
            print(f"\n== {RULES[name].name}", flush=True)
            measured.append(results := measure(options.programs, RULES[name], tasks))
            if results.rule.autonomous is not True:
                results.print_details()
    except Failure as failure:
        sys.exit(f"bench FAILED: {failure}")
    print()
    print_table(measured)


if __name__ == "__main__":
    main()
