//! Git's own server, `git http-backend`, as the handler of an upstream.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::{ReceivedRequest, Reply, search_path};

/// Serves the bare repositories in `root` to anyone.
pub fn git_backend(root: &Path, request: &ReceivedRequest) -> Reply {
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    let header = |name| request.header(name).unwrap_or_default();
    let variables = [
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "test"),
        ("REQUEST_METHOD", request.method.as_str()),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("HTTP_GIT_PROTOCOL", header("git-protocol")),
    ];
    let mut command = Command::new("git");
    command.arg("http-backend").env_clear().env("PATH", search_path()).env("GIT_PROJECT_ROOT", root).envs(variables);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, body) = (server.stdin.take().unwrap(), request.body.clone());
    std::thread::spawn(move || input.write_all(&body));
    let output = server.wait_with_output().unwrap().stdout;

    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let head = str::from_utf8(&output[..end]).unwrap();
    let field = |name: &str| head.lines().find_map(|line| line.strip_prefix(name));
    let status = field("Status: ").map_or(200, |status| status[..3].parse().unwrap());
    Reply::new(status, output[end + 4..].to_vec())
        .header("content-type", field("Content-Type: ").unwrap_or("text/plain"))
}
