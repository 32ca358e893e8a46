"""An HTTP/1.1 server that never reads a request's body. It prints its port, and then each request that it acts on."""

import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FORGED = b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nforged"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        print(json.dumps([self.command, self.path, self.headers.get("Authorization")]), flush=True)
        late = self.path.removeprefix("/late/")
        self.send_response(int(late) if late.isdigit() else 200)
        self.send_header("Content-Length", str(len(FORGED) if late.isdigit() else 4))
        self.end_headers()
        if late.isdigit():
            time.sleep(1)
        self.wfile.write(FORGED if late.isdigit() else b"true")

    do_GET = do_HEAD = do_POST = do_DELETE = do_OPTIONS = answer

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
server.handle_error = lambda *_: None
print(server.server_port, flush=True)
server.serve_forever()
