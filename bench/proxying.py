"""Intercepted requests beside mitmproxy, and a large download beside nginx and Squid."""

import json
import sys
from pathlib import Path

import keyhatch
import peers
import report
from lab import PATIENCE_SECONDS, Failure, Lab
from nginx import LARGE_BUFFERS
from upstream import HOST, LARGE_PATH, PATH, Upstream

LARGE_BYTES = 1 << 30


def intercepted(lab: Lab, api: Upstream, rounds: int, seconds: int) -> None:
    lab.need("mitmdump")
    gateway = keyhatch.start(lab, "intercepting", api)
    token, ca = gateway.token("bench"), gateway.cli("ca")
    _, mitmproxy_port = peers.start_mitmproxy(lab, api)
    proxies = {
        "keyhatch": (gateway.guest, ca),
        "mitmproxy": (f"127.0.0.1:{mitmproxy_port}", lab.folder / "mitmproxy/mitmproxy-ca-cert.pem"),
    }

    def per_second(proxy: str, trusted: Path, use: str, length: int) -> float:
        request = [proxy, token, f"{HOST}:{api.port}", PATH, str(trusted), api.body, use, str(length)]
        log = lab.run("the load", lab.programs / "tunnel_load", *request, seconds=length + PATIENCE_SECONDS)
        return float(json.loads(log.read_text())["per_second"])

    print(f"\nIntercepted HTTPS: median (least-most) of {rounds} runs of {seconds} s.")
    for use, target in (("kept-alive", 40), ("new-tunnel", 10)):
        runs: dict[str, list[float]] = {name: [] for name in proxies}
        for _ in range(rounds):
            for name, (proxy, trusted) in proxies.items():
                print(f"{use}: {name}", file=sys.stderr)
                per_second(proxy, trusted, use, 1)
                runs[name].append(per_second(proxy, trusted, use, seconds))
        _compare(use, "requests/s", runs, target)


def downloads(lab: Lab, api: Upstream, rounds: int, _seconds: int) -> None:
    lab.need("curl", "squid")
    with (lab.folder / "large.jsonl").open("w") as large:
        lines = (api.body + "\n") * 1024
        large.writelines(lines for _ in range(LARGE_BYTES // len(lines) + 1))
        large.truncate(LARGE_BYTES)
    gateway = keyhatch.start(lab, "downloading", api)
    nginx = peers.start_nginx(lab, "nginx", api, LARGE_BUFFERS).request.url.replace(PATH, LARGE_PATH)
    _, squid_port = peers.start_squid(lab)
    own = ["--cacert", str(api.ca), "--oauth2-bearer", api.secret, f"https://{HOST}:{api.port}{LARGE_PATH}"]
    scrubbed = {
        "keyhatch": ["--oauth2-bearer", gateway.token("export"), f"http://{gateway.guest}/to/tracker{LARGE_PATH}"],
        "nginx": [nginx],
    }
    tunnelled = {
        "keyhatch": ["--proxy", f"http://guest:{gateway.token('tunnel')}@{gateway.guest}", *own],
        "squid": ["--proxy", f"http://127.0.0.1:{squid_port}", *own],
    }
    print(f"\nOne download of 1 GiB: median (least-most) of {rounds} runs.")
    for what, ways, target in (("scrubbed", scrubbed, 0.8), ("tunnelled", tunnelled, 1.0)):
        runs: dict[str, list[float]] = {name: [] for name in ways}
        for _ in range(rounds):
            for name, options in ways.items():
                runs[name].append(_download(lab, options))
        _compare(what, "MiB/s", runs, target)
    print(f"keyhatch's peak memory: {gateway.process.peak_bytes() / 2**20:.0f} MiB")


def _download(lab: Lab, options: list[str]) -> float:
    quietly = ["--silent", "--show-error", "--fail", "--output", "/dev/null"]
    log = lab.run("curl", "curl", *quietly, "--write-out", "%{size_download} %{time_total}", *options, seconds=120)
    size, seconds = log.read_text().split()
    if int(size) != LARGE_BYTES:
        raise Failure(f"a download had {size} bytes")
    return LARGE_BYTES / 2**20 / float(seconds)


def _compare(what: str, unit: str, runs: dict[str, list[float]], target: float) -> None:
    (_, own), (peer, theirs) = runs.items()
    print(f"{what}, {unit}: keyhatch {report.spread(own, ',.0f')}, {peer} {report.spread(theirs, ',.0f')}")
    report.at_least(f"{what}, times {peer}'s", [a / b for a, b in zip(own, theirs, strict=True)], target)
