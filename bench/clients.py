"""gh, git and npm through a gateway, beside the same commands with none.

The stand-ins have the real hosts' names and port, so this file runs itself again in a network of its own.
"""

import json
import os
import shutil
import ssl
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import keyhatch
import npm_registry
import report
import upstream
from importing import BUILD
from lab import ENV, Failure, Lab
from programs import Shell

TOOLS = BUILD.resolve() / "tools"
GITHUB_STAND_IN = Path(__file__).resolve().parent.parent / "tests/it/scripts/github/server.mjs"
GITHUB_TOKEN = "ghp_madeUpForTheBenchmark0123456789abcde"
ADDRESSES = {"api.github.com": "127.0.0.2", "github.com": "127.0.0.2", npm_registry.HOST: "127.0.0.1"}
BLOBS, BLOB_BYTES = 1000, 100_000

CONFIG = f"""
listen: {{ guest: "127.0.0.1:8700", admin: "127.0.0.1:0", metrics: "127.0.0.1:0" }}
state_dir: state
limits: {{ max_calls: 1000000000 }}
egress: {{ allow_private: {json.dumps(list(ADDRESSES))}, extra_roots: [../ca.pem] }}
credentials:
  key: {{ connector: github, fields: {{ token: {{ file: secret }} }} }}
workspaces:
  bench:
    allow: ["@npm"]
    connectors: [{{ connector: github, credential: key, tools: "*", autonomous: targets }}]
"""


@dataclass(frozen=True)
class Job:
    name: str
    command: str
    folder: Path
    #: How often it runs each way in a round.
    runs: int
    #: The least number of calls that the gateway must count for a run.
    calls: int
    #: Takes the command's output. It also removes what the command made.
    is_right: Callable[[str], bool]


def benchmark(lab: Lab, _api: upstream.Upstream, rounds: int, _seconds: int) -> None:
    lab.need("bwrap")
    if not (TOOLS / "conda/bin/gh").exists():
        raise Failure(f"there is no gh in {TOOLS}; run tests/tools/install")
    hosts = lab.write("hosts", "".join(f"{address} {host}\n" for host, address in ADDRESSES.items()))
    namespaces = "--unshare-user --unshare-net --unshare-pid --die-with-parent --cap-add CAP_NET_BIND_SERVICE"
    # As root, nginx would give its folders to a user that the namespace lacks.
    namespaces += " --uid 1000 --gid 1000"
    mounts: list[str | Path] = ["--dev-bind", "/", "/", "--proc", "/proc", "--ro-bind", hosts, "/etc/hosts"]
    again: list[str | Path] = [sys.executable, "-B", __file__, lab.folder, lab.programs, str(rounds)]
    if subprocess.run(["bwrap", *namespaces.split(), *mounts, *again], check=False).returncode:
        raise Failure("the clients could not be measured")


def _measure(lab: Lab, rounds: int) -> None:
    cores = f"{lab.load_core},{lab.proxy_core}"
    upstream.make_certificates(lab, *ADDRESSES)
    for made, expected in (("upstream.pem", "cert.pem"), ("upstream.key", "key.pem")):
        shutil.copy(lab.folder / made, lab.folder / expected)
    (home := lab.folder / "home").mkdir()
    env = {**ENV, "PATH": f"{TOOLS}/conda/bin:{ENV['PATH']}", "HOME": str(home)}
    env |= {"GH_NO_UPDATE_NOTIFIER": "1", "GH_TELEMETRY": "0", "npm_config_update_notifier": "false"}
    jobs = [*_github_jobs(lab, cores, env), _npm_job(lab, cores, home)]

    (lab.folder / "gateway").mkdir()
    lab.write("gateway/keyhatch.yaml", CONFIG)
    lab.write("gateway/secret", GITHUB_TOKEN)
    gateway = keyhatch.serve(lab, "gateway", on_both_cores=True)
    ways = [env | _guest_env(lab, gateway), env | _direct_env(lab)]

    print(f"\nReal clients: median (least-most) of {rounds} rounds.")
    for job in jobs:
        before = gateway.metric("keyhatch_calls_total")
        for way in ways:
            _milliseconds(job, way)
        ours, theirs = zip(*(_round(job, ways) for _ in range(rounds)), strict=True)
        if (calls := gateway.metric("keyhatch_calls_total") - before) < job.calls * (1 + rounds * job.runs):
            raise Failure(f"{job.name} made only {calls} calls through the gateway")
        print(f"{job.name}, ms: {report.spread(ours, ',.1f')}, with no gateway {report.spread(theirs, ',.1f')}")
        report.at_most(f"{job.name}, times that", [a / b for a, b in zip(ours, theirs, strict=True)], 1.2)
    gateway.process.stop()
    with gateway.cli("audit", "list", "--json").open() as lines:
        if set(outcomes := Counter(json.loads(line)["outcome"] for line in lines)) != {"ok"}:
            raise Failure(f"some calls were not recorded as ok: {dict(outcomes)}")


def _round(job: Job, ways: list[dict[str, str]]) -> list[float]:
    """The median time of each way. They take turns at going first."""
    times: list[list[float]] = [[], []]
    for run in range(job.runs):
        for way in (run % 2, 1 - run % 2):
            times[way].append(_milliseconds(job, ways[way]))
    return [median(each) for each in times]


def _milliseconds(job: Job, env: dict[str, str]) -> float:
    began = time.monotonic()
    output = Shell(job.folder, env).run(*job.command.split())
    ended = time.monotonic()
    if not job.is_right(output):
        raise Failure(f"{job.name} gave a wrong result: {output}")
    return (ended - began) * 1000


def _github_jobs(lab: Lab, cores: str, env: dict[str, str]) -> list[Job]:
    node = ["env", f"PATH={env['PATH']}", f"NODE_PATH={TOOLS}/node/node_modules", "node", str(GITHUB_STAND_IN)]
    server = lab.start(
        "the stand-in for GitHub", cores, *node, lab.folder, GITHUB_TOKEN, ADDRESSES["github.com"], "443"
    )
    server.wait_until("listen", (lab.folder / "port").exists)
    remote, clone = Shell(lab.folder / "acme/web.git", env), lab.folder / "web"
    _add_blobs(remote)
    head = remote.run("git", "rev-parse", "main")

    def is_cloned(_output: str) -> bool:
        found = Shell(clone, env).run("git", "rev-parse", "HEAD")
        size = sum(file.stat().st_size for file in (clone / "data").iterdir())
        shutil.rmtree(clone)
        return (found, size) == (head, BLOBS * BLOB_BYTES)

    return [
        Job("gh pr view", "gh pr view 4 --repo acme/web", lab.folder, 20, 1, lambda text: "title:\tFix login" in text),
        Job("git clone", "git clone --quiet https://github.com/acme/web.git", lab.folder, 2, 2, is_cloned),
    ]


def _add_blobs(remote: Shell) -> None:
    stream = [b"commit refs/heads/main\ncommitter Bench <bench@example.test> 0 +0000\ndata 0\nfrom refs/heads/main^0\n"]
    for number in range(BLOBS):
        stream += [f"M 100644 inline data/{number}\ndata {BLOB_BYTES}\n".encode(), os.urandom(BLOB_BYTES), b"\n"]
    command = ["git", "-c", "core.compression=0", "fast-import", "--quiet", "--depth=0"]
    subprocess.run(command, input=b"".join(stream), cwd=remote.folder, env=remote.env, check=True)


def _npm_job(lab: Lab, cores: str, home: Path) -> Job:
    project = lab.folder / "app"
    files = npm_registry.start(lab, cores, ADDRESSES[npm_registry.HOST], project)

    def is_installed(output: str) -> bool:
        is_whole = all(file.exists() and file.read_bytes() == content for file, content in files.items())
        for folder in (project / "node_modules", home / ".npm"):
            shutil.rmtree(folder)
        return is_whole and "found 0 vulnerabilities" in output

    return Job("npm ci", "npm ci", project, 2, npm_registry.PACKAGES, is_installed)


def _guest_env(lab: Lab, gateway: keyhatch.Gateway) -> dict[str, str]:
    bundle = _with_system_roots(lab, "guest-roots.pem", gateway.cli("ca"))
    options = ["--workspace", "bench", "--target", "github:acme/web", "--ttl", "2h", "--ca-bundle", bundle]
    return dict(json.loads(gateway.cli("guest", "env", "--json", *options).read_text()))


def _direct_env(lab: Lab) -> dict[str, str]:
    """A user who holds the key, and whose programs trust the stand-ins beside their usual roots."""
    bundle = _with_system_roots(lab, "direct-roots.pem", lab.folder / "ca.pem")
    # With the key in the URL, git needs no helper program.
    rewrite = f"'url.https://bench:{GITHUB_TOKEN}@github.com/.insteadOf=https://github.com/'"
    trust = {"SSL_CERT_FILE": bundle, "GIT_SSL_CAINFO": bundle, "NODE_EXTRA_CA_CERTS": str(lab.folder / "ca.pem")}
    return {"GH_TOKEN": GITHUB_TOKEN, "GIT_CONFIG_PARAMETERS": rewrite, **trust}


def _with_system_roots(lab: Lab, name: str, certificate: Path) -> str:
    roots = ssl.create_default_context().get_ca_certs(binary_form=True)
    return str(lab.write(name, "".join(map(ssl.DER_cert_to_PEM_cert, roots)) + certificate.read_text()))


if __name__ == "__main__":
    try:
        with ExitStack() as cleanup:
            first, second = sorted(os.sched_getaffinity(0))[:2]
            _measure(Lab(Path(sys.argv[1]), Path(sys.argv[2]), first, second, cleanup), int(sys.argv[3]))
    except Failure as failure:
        sys.exit(str(failure))
