"""The memory of a gateway that does nothing, and of tunnels in which nothing happens."""

import resource
import socket
import ssl
import time
from contextlib import ExitStack, suppress
from dataclasses import replace

import keyhatch
import report
from lab import PATIENCE_SECONDS, Failure, Lab
from upstream import HOST, Upstream

TUNNELS = 10_000
# Until the gateway has done what it does at its start, or its allocator has given back what it can.
SETTLE_SECONDS = 2
# The gateway closes an intercepted tunnel that sends no request for 75 s, so a slow machine opens fewer.
OPEN_FOR_SECONDS = 65


def benchmark(lab: Lab, api: Upstream, _rounds: int, _seconds: int) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # Each takes two files here, and two in the gateway.
    wanted = min(TUNNELS, most_files // 2 - 500)
    print("\nIdle tunnels, one run.")
    for kind, workspace in (("allow", "tunnel"), ("intercepted", "bench")):
        with socket.create_server(("127.0.0.1", 0)) as silent, ExitStack() as sockets:
            silent.settimeout(PATIENCE_SECONDS)
            port = silent.getsockname()[1]
            gateway = keyhatch.start(lab, kind, replace(api, port=port))
            tls = ssl.create_default_context(cafile=gateway.cli("ca"))
            head = f"CONNECT {HOST}:{port} HTTP/1.1\r\nProxy-Authorization: Bearer {gateway.token(workspace)}\r\n\r\n"
            time.sleep(SETTLE_SECONDS)
            before = gateway.process.rss_bytes()
            count, until = 0, time.monotonic() + OPEN_FOR_SECONDS
            while count < wanted and time.monotonic() < until:
                count += 1
                guest = sockets.enter_context(_connect(gateway.guest, head))
                if kind == "intercepted":
                    sockets.enter_context(tls.wrap_socket(guest, server_hostname=HOST))
                else:
                    guest.sendall(_hello(tls))
                    sockets.enter_context(silent.accept()[0])
            time.sleep(SETTLE_SECONDS)
            if (still_open := gateway.metric("keyhatch_guest_connections")) != count:
                raise Failure(f"only {still_open} tunnels stayed open")
            each = (gateway.process.rss_bytes() - before) / count / 1e3
            report.at_most(f"KB for each of {count:,} {kind} tunnels", [each], 40)
    report.at_most("MB of an idle gateway, before any call", [before / 1e6], 30)


def _connect(address: str, head: str) -> socket.socket:
    guest = socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), PATIENCE_SECONDS)
    guest.sendall(head.encode())
    if not (answer := guest.recv(4096)).startswith(b"HTTP/1.1 200"):
        raise Failure(f"a tunnel was refused: {answer!r}")
    return guest


def _hello(tls: ssl.SSLContext) -> bytes:
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        tls.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=HOST).do_handshake()
    return sent.read()
