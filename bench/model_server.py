"""The model behind the upstream nginx. It refuses a body that is not the one whose CRC-32 is in `X-Checksum`.

usage: model_server.py PORT
"""

import sys
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import conversation

CHUNKS = [b"%x\r\n%s\r\n" % (len(event), event) for event in [*conversation.events(), b""]]


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if zlib.crc32(body) != int(self.headers["X-Checksum"]):
            self.send_error(400)
            return
        time.sleep(float(self.headers["X-Think-Seconds"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        gap = float(self.headers["X-Gap-Seconds"])
        for piece in CHUNKS if gap else [b"".join(CHUNKS)]:
            self.wfile.write(piece)
            time.sleep(gap)


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Model).serve_forever()
