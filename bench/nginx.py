"""Starts nginx, which is both the upstream and the baseline."""

from lab import Lab, Process

# With nginx's default buffers of a page or two, a large body would cost it more system calls than it needs.
LARGE_BUFFERS = "proxy_buffer_size 64k; proxy_buffers 8 64k; client_body_buffer_size 64k;"
UNBUFFERED = f"proxy_buffering off; proxy_request_buffering off; client_max_body_size 0; {LARGE_BUFFERS}"


def start(lab: Lab, name: str, core: int | str, port: int, http: str) -> Process:
    # With no master, the one process is the worker, so its CPU and memory are all there is to count.
    config = f"""
        daemon off;
        master_process off;
        pid {port}.pid;
        error_log stderr warn;
        events {{ worker_connections 1000; }}
        http {{
            client_body_temp_path {port}.tmp;
            proxy_temp_path {port}.tmp;
            fastcgi_temp_path {port}.tmp;
            uwsgi_temp_path {port}.tmp;
            scgi_temp_path {port}.tmp;
            keepalive_requests 1000000000;
            keepalive_timeout 1h;
            {http}
        }}
    """
    path = lab.write(f"{port}.conf", config)
    process = lab.start(name, core, "nginx", "-e", "stderr", "-p", lab.folder, "-c", path)
    process.wait_for_port(port)
    return process
