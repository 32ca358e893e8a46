"""`dev_server.py ADDRESS PORT` logs each request to `requests.log`, tries to set the console's cookie, and echoes."""

import base64
import hashlib
import json
import socket
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        with open("requests.log", "a") as log:
            print(
                json.dumps({"path": self.path, "host": self.headers["Host"], "cookie": self.headers["Cookie"]}),
                file=log,
            )
        if self.headers["Upgrade"] == "websocket":
            self.echo_one_short_message()
            return
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Set-Cookie", "keyhatch_session=planted; Domain=localhost; Path=/")
        self.send_header("Set-Cookie", "theme=dark; Path=/")
        self.end_headers()
        self.wfile.write(body or b"<h1>Dev server</h1>")

    do_POST = do_GET

    def echo_one_short_message(self) -> None:
        """RFC 6455, sections 4.2.2 and 5.2."""
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode()).digest()
        self.protocol_version = "HTTP/1.1"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest).decode())
        self.end_headers()
        kind, masked_length, *mask = self.rfile.read(6)
        message = bytes(byte ^ mask[index % 4] for index, byte in enumerate(self.rfile.read(masked_length & 0x7F)))
        self.wfile.write(bytes([kind, len(message)]) + message)


ThreadingHTTPServer.address_family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
