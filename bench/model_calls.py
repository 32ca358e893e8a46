"""An agent's model calls through the built-in connector, beside nginx with buffering off."""

import http.client
import secrets
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import conversation
import keyhatch
import nginx
import peers
import report
import upstream
from lab import PATIENCE_SECONDS, Failure, Lab, Process, free_port
from load import SETTLE_SECONDS
from upstream import Upstream

HOST, PATH = "api.anthropic.com", "/v1/messages?beta=true"
REQUEST_BYTES, LARGE_REQUEST_BYTES, LARGE_CALLS = 400_000, 10_000_000, 50
AGENTS = 4
# The seconds between events. A real model's are further apart, but 2 ms is enough for each to arrive alone.
GAPS = {"one by one": 0.002, "all at once": 0.0}
# Longer than it takes to send all of the large calls, so that they are under way together.
THINK_SECONDS = 8
ANSWER = b"".join(conversation.events())

CONFIG = f"""
listen: {{ guest: "127.0.0.1:0", admin: "127.0.0.1:0", metrics: "127.0.0.1:0" }}
state_dir: state
threads: 1
egress: {{ allow_private: [{HOST}], extra_roots: [../ca.pem], connect_to: {{ {HOST}: "127.0.0.1:PORT" }} }}
credentials:
  key: {{ connector: anthropic, fields: {{ token: {{ file: ../secret }} }} }}
workspaces:
  agent:
    connectors: [{{ connector: anthropic, credential: key, tools: [create_message], max_calls: 1000000000 }}]
"""


@dataclass(frozen=True)
class Proxy:
    process: Process
    address: str
    path: str
    key: str = ""

    def connect(self) -> closing[http.client.HTTPConnection]:
        return closing(http.client.HTTPConnection(self.address, timeout=PATIENCE_SECONDS))


@dataclass(frozen=True)
class Call:
    body: bytes
    checksum: int
    gap_seconds: float = 0
    think_seconds: float = 0

    @classmethod
    def of(cls, size: int) -> "Call":
        return cls(body := conversation.request(size), zlib.crc32(body))

    def make(self, proxy: Proxy, connection: http.client.HTTPConnection) -> float | None:
        """Gives the seconds until the first event, or `None` if the gateway had no memory for the call."""
        headers = {
            "Content-Type": "application/json",
            "X-Api-Key": proxy.key,
            "Anthropic-Version": "2023-06-01",
            "Anthropic-Beta": conversation.BETAS,
            "X-Checksum": str(self.checksum),
            "X-Gap-Seconds": str(self.gap_seconds),
            "X-Think-Seconds": str(self.think_seconds),
        }
        began = time.perf_counter()
        # The gateway may refuse a body before it has all been sent.
        with suppress(ConnectionError):
            connection.request("POST", proxy.path, self.body, headers)
        response = connection.getresponse()
        answer = response.read(ANSWER.index(b"\n\n") + 2)
        took = time.perf_counter() - began
        answer += response.read()
        if response.getheader("Keyhatch-Error") == "rate_limited":
            return None
        if answer != ANSWER:
            raise proxy.process.failure(f"answered {response.status}: {answer[:300]!r}")
        return took

    def repeat(self, proxy: Proxy, seconds: float) -> list[float]:
        times, until = [], time.monotonic() + seconds
        with proxy.connect() as connection:
            while time.monotonic() < until:
                if (took := self.make(proxy, connection)) is None:
                    raise proxy.process.failure("refused a call")
                times.append(took)
        return times


def benchmark(lab: Lab, _api: Upstream, rounds: int, seconds: int) -> None:
    lab.pin_to_load_core()
    api, call = start_api(lab), Call.of(REQUEST_BYTES)
    peer = peers.start_nginx(lab, "nginx", api, nginx.UNBUFFERED, f"X-Api-Key {api.secret}")
    proxies = [start_gateway(lab, "calls", api), Proxy(peer.process, urlsplit(peer.request.url).netloc, PATH)]
    cpu_us(proxies, call, 1)

    print(f"\nModel calls: median (least-most) of {rounds} runs of {seconds} s.")
    for events, gap in GAPS.items():
        runs = [cpu_us(proxies, replace(call, gap_seconds=gap), seconds) for _ in range(rounds)]
        own, theirs = (report.spread(side, ",.0f") for side in zip(*runs, strict=True))
        print(f"events {events}, CPU us a call: keyhatch {own}, nginx {theirs}")
        report.at_most(f"events {events}, times nginx's CPU", [a / b for a, b in runs], 1.5)

    firsts = [[median(call.repeat(proxy, 1)) * 1e3 for proxy in proxies] for _ in range(rounds)]
    own, theirs = (report.spread(side, ".2f") for side in zip(*firsts, strict=True))
    print(f"ms to the first event: keyhatch {own}, nginx {theirs}")
    report.at_most("the first event, ms after nginx's", [a - b for a, b in firsts], 2)

    large = replace(Call.of(LARGE_REQUEST_BYTES), think_seconds=THINK_SECONDS)
    shares = [_memory_share(start_gateway(lab, f"large-{number}", api), large) for number in range(rounds)]
    report.at_most("peak memory, times the bytes of the calls admitted", shares, 2)


def cpu_us(proxies: list[Proxy], call: Call, seconds: int) -> list[float]:
    """Loads all of `proxies` at once."""
    before = [proxy.process.cpu_seconds() for proxy in proxies]
    with ThreadPoolExecutor(AGENTS * len(proxies)) as pool:
        loads = [[pool.submit(call.repeat, proxy, seconds) for _ in range(AGENTS)] for proxy in proxies]
    time.sleep(SETTLE_SECONDS)
    counts = [sum(len(agent.result()) for agent in agents) for agents in loads]
    return [(p.process.cpu_seconds() - cpu) / n * 1e6 for p, cpu, n in zip(proxies, before, counts, strict=True)]


def _memory_share(gateway: Proxy, call: Call) -> float:
    def make(_: int) -> float | None:
        with gateway.connect() as connection:
            return call.make(gateway, connection)

    with ThreadPoolExecutor(LARGE_CALLS) as pool:
        waits = [took for took in pool.map(make, range(LARGE_CALLS)) if took is not None]
    if not waits or max(waits) - min(waits) >= THINK_SECONDS:
        raise Failure("the large calls were not under way together")
    peak = gateway.process.peak_bytes()
    gateway.process.stop()
    print(f"{len(waits)} of {LARGE_CALLS} calls of 10 MB were admitted; memory peaked at {peak / 2**20:.0f} MiB")
    return peak / (len(waits) * len(call.body))


def start_api(lab: Lab) -> Upstream:
    """Like the real one, it offers both HTTP/2 and HTTP/1.1."""
    upstream.make_certificates(lab, HOST)
    api = Upstream(free_port(), lab.folder / "ca.pem", f"sk-ant-{secrets.token_urlsafe(75)}", "", HOST)
    lab.write("secret", api.secret)
    server, port = Path(__file__).resolve().with_name("model_server.py"), free_port()
    lab.start("the model", lab.load_core, sys.executable, "-B", server, str(port)).wait_for_port(port)
    front = f"""
        upstream model {{ server 127.0.0.1:{port}; keepalive 64; }}
        http2_recv_buffer_size 1m;
        server {{
            listen 127.0.0.1:{api.port} ssl http2;
            {upstream.TLS}
            http2_body_preread_size 1m;
            location / {{
                if ($http_x_api_key != "{api.secret}") {{ return 403; }}
                proxy_pass http://model;
                proxy_http_version 1.1;
                proxy_set_header Connection "";
                {nginx.UNBUFFERED}
            }}
        }}
    """
    nginx.start(lab, "the model's front", lab.load_core, api.port, front)
    return api


def start_gateway(lab: Lab, name: str, api: Upstream) -> Proxy:
    (lab.folder / name).mkdir()
    lab.write(f"{name}/keyhatch.yaml", CONFIG.replace("PORT", str(api.port)))
    gateway = keyhatch.serve(lab, name)
    return Proxy(gateway.process, gateway.guest, f"/to/anthropic{PATH}", gateway.token("agent"))
