"""Runs one client scenario of the MCP conformance suite, with `keyhatch` as the client.

`mcp_conformance.py SCENARIO SUITE` starts the suite in a new network namespace. The suite then starts this script with
its server's URL, and the script does what a user would: it adds the connector, signs in and calls a tool.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1
KEYHATCH = os.environ["KEYHATCH"]
# The one that the scenario expects. Nothing fetches it.
METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json"


def start_suite(scenario: str, suite: str) -> None:
    fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    client = f"{sys.executable} {__file__}"
    os.execvp("node", ["node", suite, "client", "--scenario", scenario, "--command", client, "--timeout", "120000"])


def configure(folder: Path, clients: dict[str, object]) -> None:
    egress = {"allow_private": ["localhost"]}
    config = {"connectors": [os.environ["STUBS"]], "egress": egress, "oauth_clients": clients}
    (folder / "keyhatch.yaml").write_text(json.dumps(config))


def connect() -> str:
    """Signs in, and returns the error if that fails."""
    with subprocess.Popen([KEYHATCH, "connect", "server"], stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        said = ""
        for line in process.stderr:
            said += line
            if line.startswith("http://localhost:"):
                urllib.request.urlopen(line.strip()).read()
    return said if process.returncode else ""


def act_as_user(url: str, home: Path) -> None:
    (home / "project").mkdir()
    os.chdir(home / "project")
    os.environ.update(HOME=str(home), KEYHATCH_CONFIG=str(home / "keyhatch.yaml"))
    has_document = os.environ["MCP_CONFORMANCE_SCENARIO"] == "auth/basic-cimd"
    configure(home, {"server": {"client_id": METADATA_DOCUMENT}} if has_document else {})
    subprocess.run([KEYHATCH, "connector", "add", "server", "--mcp", url], check=True)

    error = connect()
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    if "has no OAuth client" in error and "client_secret" in given:
        os.environ["CLIENT_SECRET"] = given["client_secret"]
        token_url = error.split("token endpoint ")[1].split(")")[0]
        client = {"client_id": given["client_id"], "client_secret": {"env": "CLIENT_SECRET"}, "token_url": token_url}
        configure(home, {"server": client})
        error = connect()
    if error:
        sys.exit(error)

    call = [KEYHATCH, "run", "--with", "server", "--autonomous", "server", "--", "nh", "call", "server", "test-tool"]
    status = subprocess.run(call, check=False).returncode
    if status and os.environ["MCP_CONFORMANCE_SCENARIO"] in ("auth/scope-step-up", "auth/scope-retry-limit"):
        # The server wants more scopes. Keyhatch has noted them, and only a person starts another sign-in.
        sys.exit(connect() or subprocess.run(call, check=False).returncode)
    sys.exit(status)


if len(sys.argv) == 3:
    start_suite(*sys.argv[1:])
else:
    with tempfile.TemporaryDirectory() as folder:
        act_as_user(sys.argv[1], Path(folder))
