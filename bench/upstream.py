"""The API behind every proxy: 1 KiB of JSON over TLS, or 403 without the secret."""

import http.client
import json
import secrets
import ssl
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import nginx
from lab import PATIENCE_SECONDS, Failure, Lab, free_port

HOST = "api.tracker.test"
PATH = "/projects/web/tickets/7"
LARGE_PATH = "/export"
BODY_BYTES = 1024
# One protocol and one cipher, so that no proxy negotiates a cheaper one.
TLS = """
    ssl_certificate upstream.pem;
    ssl_certificate_key upstream.key;
    ssl_protocols TLSv1.3;
    ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
    access_log off;
"""


@dataclass(frozen=True)
class Upstream:
    port: int
    ca: Path
    secret: str
    body: str
    host: str = HOST


def start(lab: Lab, http2: bool = False, in_pieces: bool = False) -> Upstream:
    """With `in_pieces` no answer tells its length, since nginx cannot know it when it looks for includes."""
    make_certificates(lab)
    upstream = Upstream(free_port(), lab.folder / "ca.pem", secrets.token_hex(20), _ticket())
    server = f"""
        server {{
            listen 127.0.0.1:{upstream.port} ssl {"http2" if http2 else ""};
            ssi {"on" if in_pieces else "off"};
            ssi_types *;
            {TLS}
            default_type application/json;
            location = {LARGE_PATH} {{
                if ($http_authorization != "Bearer {upstream.secret}") {{ return 403; }}
                alias {lab.folder}/large.jsonl;
            }}
            location = {PATH} {{
                if ($http_authorization != "Bearer {upstream.secret}") {{ return 403; }}
                return 200 '{upstream.body}';
            }}
        }}
    """
    nginx.start(lab, "the upstream", lab.load_core, upstream.port, server)
    _check_refuses_strangers(upstream)
    return upstream


def _ticket() -> str:
    def ticket(text: str) -> str:
        labels = [{"id": number, "name": f"label-{number}"} for number in range(8)]
        url = f"https://{HOST}{PATH}"
        return json.dumps({"id": 7, "url": url, "state": "open", "labels": labels, "body": text})

    text = "The export button does nothing on the second page of results. " * 20
    return ticket(text[: BODY_BYTES - len(ticket(""))])


def make_certificates(lab: Lab, host: str = HOST, *others: str) -> None:
    """Writes ca.pem, upstream.pem and upstream.key."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    leaf = f"-addext subjectAltName=DNS:{',DNS:'.join([host, *others])} -addext basicConstraints=critical,CA:FALSE"
    for command in (
        f"{new} -subj /CN=bench-ca -keyout ca.key -out ca.pem",
        f"{new} -subj /CN={host} -keyout upstream.key -out upstream.pem -CA ca.pem -CAkey ca.key {leaf}",
    ):
        lab.run("openssl", *command.split())


def _check_refuses_strangers(upstream: Upstream) -> None:
    tls = ssl.create_default_context(cafile=upstream.ca)
    tls.check_hostname = False
    with closing(http.client.HTTPSConnection("127.0.0.1", upstream.port, timeout=PATIENCE_SECONDS, context=tls)) as api:
        api.request("GET", PATH)
        if (status := api.getresponse().status) != 403:
            raise Failure(f"the upstream answered {status} without the secret, so a 200 would prove nothing")
