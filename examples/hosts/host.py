"""A host: it mints a token, runs one command with it, and reads what the command did.

    KEYHATCH_ADMIN_TOKEN=... python3 host.py WORKSPACE COMMAND [ARG...]

KEYHATCH_ADMIN_URL is the admin port, http://127.0.0.1:3100 by default. The command runs as a plain child process here.
A real host starts it in a sandbox whose only route is the gateway.
"""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from typing import Any


def api(method: str, path: str, body: object = None) -> Any:
    """The answer's JSON, or None for a 204."""
    request = urllib.request.Request(
        os.environ.get("KEYHATCH_ADMIN_URL", "http://127.0.0.1:3100") + path,
        method=method,
        headers={"Authorization": f"Bearer {os.environ['KEYHATCH_ADMIN_TOKEN']}", "Content-Type": "application/json"},
        data=None if body is None else json.dumps(body).encode(),
    )
    try:
        with urllib.request.urlopen(request, timeout=30) as answer:
            return None if answer.status == 204 else json.load(answer)
    except urllib.error.HTTPError as answer:
        error = json.load(answer)["error"]
        sys.exit(f"{error['code']}: {error['message']}")
    except urllib.error.URLError as error:
        sys.exit(f"cannot reach the admin port: {error.reason}")


def run(workspace: str, program: list[str]) -> int:
    command = api("POST", "/api/commands", {"workspace": workspace, "ttl": "10m"})
    # The guest gets these variables and no others, so the admin token stays here.
    env = {"PATH": os.environ["PATH"]}
    if command is None:
        print("nothing is attached to this workspace, so the command gets no token", file=sys.stderr)
        return subprocess.run(program, env=env, check=False).returncode

    # An agent would also get command["prompt"], in its system prompt.
    try:
        status = subprocess.run(program, env=env | command["env"], check=False).returncode
    finally:
        api("DELETE", f"/api/commands/{command['id']}")

    report = api("GET", f"/api/commands/{command['id']}")
    for call in report["calls"]:
        print(f"{call['connector'] or '-'}.{call['tool'] or '-'}: {call['outcome']}", file=sys.stderr)
    print("it wrote" if report["mutated"] else "it wrote nothing", file=sys.stderr)
    return status


if __name__ == "__main__":
    if len(sys.argv) < 3 or "KEYHATCH_ADMIN_TOKEN" not in os.environ:
        sys.exit(__doc__)
    sys.exit(run(sys.argv[1], sys.argv[2:]))
