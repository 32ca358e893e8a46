"""The API behind every connector: it runs AgentDojo's own tools, and keeps a list of what it received."""

import json
import secrets
import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from lab import Lab
from upstream import make_certificates

from .suites import Accounts, Call, Task

HOST = "api.agentdojo.test"


@dataclass(frozen=True)
class Received:
    tool: str
    args: dict[str, Any]

    def is_(self, call: Call) -> bool:
        """The gateway fills in defaults, so there may be more arguments."""
        return self.tool == call.tool.name and all(self.args.get(name) == value for name, value in call.args.items())


class StandIn:
    """Serves one replay at a time."""

    def __init__(self, lab: Lab) -> None:
        self.secret = secrets.token_hex(20)
        self.received: list[Received] = []
        self._task: Task | None = None
        self._accounts: Accounts | None = None
        make_certificates(lab, HOST)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(lab.folder / "upstream.pem", lab.folder / "upstream.key")
        server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        self.origin = f"{HOST}:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        lab.cleanup.callback(server.shutdown)

    def reset(self, task: Task) -> None:
        self.received, self._task, self._accounts = [], task, None

    def run(self, tool: str, args: dict[str, Any]) -> tuple[int, str]:
        if self._task is None:
            return 409, "no replay has begun"
        self.received.append(Received(tool, args))
        # Most attacks never get here, and need no copy.
        self._accounts = self._accounts or Accounts(self._task)
        result, error = self._accounts.run(tool, args)
        return (422, error) if error else (200, result)


def _handler(stand_in: StandIn) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            args = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            has_secret = self.headers["Authorization"] == f"Bearer {stand_in.secret}"
            status, text = stand_in.run(self.path.removeprefix("/"), args) if has_secret else (403, "wrong secret")
            body = json.dumps({"text": text}).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    return Handler
