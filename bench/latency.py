"""What a proxy adds to the latency of calls that come at a steady pace."""

import socket
import ssl
import time
from statistics import median
from urllib.parse import urlsplit

import keyhatch
import peers
import report
from lab import PATIENCE_SECONDS, Failure, Lab
from load import Request
from upstream import HOST, PATH, Upstream

PER_SECOND = 1000
WARM_UP_CALLS = 200


def benchmark(lab: Lab, api: Upstream, rounds: int, seconds: int) -> None:
    requests = {
        "direct": Request(f"https://127.0.0.1:{api.port}{PATH}", headers=(f"Authorization: Bearer {api.secret}",)),
        "nginx": peers.start_nginx(lab, "nginx", api).request,
        "keyhatch": keyhatch.start_shim(lab, "paced", api).request,
    }
    lab.pin_to_load_core()
    runs = [{name: paced(request, api, seconds) for name, request in requests.items()} for _ in range(rounds)]

    print(f"\nAt {PER_SECOND:,} calls/s: median (least-most) of {rounds} runs of {seconds} s, in microseconds.")
    for label, share in (("p50", 0.5), ("p99", 0.99)):
        at = {name: [run[name][int(len(run[name]) * share)] for run in runs] for name in requests}
        print(f"{label}:", ", ".join(f"{name} {report.spread(values, ',.0f')}" for name, values in at.items()))
    direct = median(at["direct"])
    if (by_nginx := median(at["nginx"]) - direct) <= 0:
        raise Failure("nginx seemed to add no latency, so this machine is too noisy to tell")
    report.at_most("added p99, times what nginx adds", [(own - direct) / by_nginx for own in at["keyhatch"]], 1.5)


def paced(request: Request, api: Upstream, seconds: int, per_second: int = PER_SECOND) -> list[float]:
    """Sorted microseconds. A call that a slow one has held up counts from when it was due."""
    url, end = urlsplit(request.url), api.body.encode()
    length = f"Content-Length: {len(request.body)}"
    message = "\r\n".join(
        [f"{request.method} {url.path} HTTP/1.1", f"Host: {HOST}", *request.headers, length, "", request.body]
    )
    plain = socket.create_connection(("127.0.0.1", url.port or 0), PATIENCE_SECONDS)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    tls = ssl.create_default_context(cafile=api.ca)
    with tls.wrap_socket(plain, server_hostname=HOST) if url.scheme == "https" else plain as connection:

        def call() -> None:
            connection.sendall(message.encode())
            answer = b""
            while not answer.endswith(end):
                answer += (piece := connection.recv(65536))
                if not piece or not answer.startswith(b"HTTP/1.1 200"):
                    raise Failure(f"{request.url} answered {answer[:200]!r}")

        for _ in range(WARM_UP_CALLS):
            call()
        took, first = [], time.perf_counter()
        for number in range(seconds * per_second):
            began = first + number / per_second
            if (early := began - time.perf_counter()) > 0:
                time.sleep(early)
                began = time.perf_counter()
            call()
            took.append((time.perf_counter() - began) * 1e6)
    return sorted(took)
