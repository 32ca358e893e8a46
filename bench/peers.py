"""General-purpose proxies that add the secret as one header."""

import nginx
from lab import Lab, Process, free_port
from load import CONNECTIONS, Request, Subject
from upstream import HOST, PATH, Upstream


def start_nginx(lab: Lab, name: str, upstream: Upstream, settings: str = "", header: str = "") -> Subject:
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
                proxy_max_temp_file_size 0;
                {settings}
                proxy_set_header Connection "";
                proxy_set_header Host {upstream.host};
                proxy_set_header {header or f'Authorization "Bearer {upstream.secret}"'};
                proxy_ssl_protocols TLSv1.3;
                proxy_ssl_server_name on;
                proxy_ssl_name {upstream.host};
                proxy_ssl_verify on;
                proxy_ssl_trusted_certificate {upstream.ca.name};
            }}
        }}
    """
    return Subject(nginx.start(lab, name, lab.proxy_core, port, http), Request(f"http://127.0.0.1:{port}{PATH}"))


def start_haproxy(lab: Lab, name: str, upstream: Upstream) -> Subject:
    lab.need("haproxy")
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


def start_mitmproxy(lab: Lab, upstream: Upstream) -> tuple[Process, int]:
    """Its CA is in the folder `mitmproxy`."""
    port = free_port()
    # It has no hosts file, and with a server's address rewritten it would never use a connection twice.
    add_on = f"""
import socket

look_up = socket.getaddrinfo
socket.getaddrinfo = lambda _, *rest, **named: look_up("127.0.0.1", *rest, **named)


def request(flow):
    flow.request.headers["Authorization"] = "Bearer {upstream.secret}"
"""
    settings = ["confdir=mitmproxy", f"ssl_verify_upstream_trusted_ca={upstream.ca}", "connection_strategy=lazy"]
    options = ["--quiet", f"--mode=regular@127.0.0.1:{port}", f"--scripts={lab.write('add_on.py', add_on)}"]
    process = lab.start("mitmproxy", lab.proxy_core, "mitmdump", *options, *(f"--set={line}" for line in settings))
    process.wait_for_port(port)
    return process, port


def start_squid(lab: Lab) -> tuple[Process, int]:
    port = free_port()
    # Squid gives up root, and must still read its files.
    lab.folder.chmod(0o711)
    hosts = lab.write("squid.hosts", f"127.0.0.1 {HOST}\n")
    config = f"""
        http_port 127.0.0.1:{port}
        hosts_file {hosts}
        dns_nameservers 127.0.0.1
        visible_hostname squid.test
        http_access allow all
        cache deny all
        access_log none
        cache_log /dev/null
        pid_filename none
        pinger_enable off
        shutdown_lifetime 0 seconds
    """
    process = lab.start("squid", lab.proxy_core, "squid", "-N", "-f", lab.write("squid.conf", config))
    process.wait_for_port(port)
    return process, port
