"""General-purpose proxies that add the secret as one header."""

import nginx
from lab import Lab, free_port
from load import CONNECTIONS, Request, Subject
from upstream import HOST, PATH, Upstream


def start_nginx(lab: Lab, name: str, upstream: Upstream) -> Subject:
    port = free_port()
    http = f"""
        upstream api {{
            server 127.0.0.1:{upstream.port};
            keepalive {2 * CONNECTIONS};
            keepalive_requests 1000000000;
            keepalive_timeout 1h;
        }}
        server {{
            listen 127.0.0.1:{port};
            access_log {port}.access combined buffer=64k flush=1s;
            location / {{
                proxy_pass https://api;
                proxy_http_version 1.1;
                proxy_set_header Connection "";
                proxy_set_header Host {HOST};
                proxy_set_header Authorization "Bearer {upstream.secret}";
                proxy_ssl_protocols TLSv1.3;
                proxy_ssl_server_name on;
                proxy_ssl_name {HOST};
                proxy_ssl_verify on;
                proxy_ssl_trusted_certificate {upstream.ca.name};
            }}
        }}
    """
    return Subject(nginx.start(lab, name, lab.proxy_core, port, http), Request(f"http://127.0.0.1:{port}{PATH}"))


def start_haproxy(lab: Lab, name: str, upstream: Upstream) -> Subject:
    port = free_port()
    # No log: HAProxy has no buffered one, and a write for each request would flatter the others.
    config = f"""
        global
            nbthread 1
            maxconn 2000
        listen proxy
            mode http
            bind 127.0.0.1:{port}
            timeout connect 10s
            timeout client 1m
            timeout server 1m
            http-reuse always
            http-request set-header Authorization "Bearer {upstream.secret}"
            default-server pool-purge-delay 1h
            server api 127.0.0.1:{upstream.port} ssl verify required ca-file {upstream.ca.name} sni str({HOST})
    """
    path = lab.write(f"{port}.cfg", config.rstrip() + "\n")
    process = lab.start(name, lab.proxy_core, "haproxy", "-db", "-f", path)
    process.wait_for_port(port)
    return Subject(process, Request(f"http://127.0.0.1:{port}{PATH}"))
