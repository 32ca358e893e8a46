//! The proxy and base-URL doors.

mod allow;
mod approvals;
mod base_url;
mod ca;
mod compressed;
mod connect;
mod every_door;
mod framing;
mod graphql;
mod graphql_errors;
mod graphql_limits;
mod host_questions;
mod hosted_tools;
mod matching;
mod multipart;
pub mod parent;
mod pushes;
mod retries;
mod routine_pushes;
mod streaming;
mod targets;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use crate::support::*;

const TICKET: &str = "https://api.test/projects/web/tickets/7";
const TICKETS: &str = "https://api.test/projects/web/tickets";

type Tls = StreamOwned<ClientConnection, TcpStream>;

pub fn gateway_ca(world: &World) -> String {
    TestResponse::from(http().get(format!("http://{}/ca.pem", world.gateway.guest)).call().unwrap()).ok().body
}

/// A program as a guest runs it: through the proxy, and trusting the gateway's CA beside the upstream's.
fn guest(world: &World, program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> std::process::Command {
    let bundle = world.dir.path("bundle.pem");
    if !bundle.exists() {
        std::fs::write(&bundle, gateway_ca(world) + &world.ca.pem()).unwrap();
    }
    let proxy = format!("http://guest:{}@{}", world.token, world.gateway.guest);
    let mut command = world.dir.command(program, args);
    command.env_clear().env("PATH", search_path()).env("HOME", world.dir.path(""));
    command
        .env("https_proxy", &proxy)
        .env("http_proxy", &proxy)
        .env("SSL_CERT_FILE", &bundle)
        .env("CURL_CA_BUNDLE", &bundle);
    command
}

/// The last answer that curl got, which is the one to its `CONNECT` if that failed.
pub fn curl(world: &World, args: &[&str]) -> TestResponse {
    let heads = tempfile::NamedTempFile::new().unwrap();
    let usual = ["--silent", "--show-error", "--globoff", "--path-as-is", "--max-time", "80", "--dump-header"];
    let output = Output::of(guest(world, "curl", &usual).arg(heads.path()).args(args), "");
    let heads = std::fs::read_to_string(heads.path()).unwrap();
    let last = heads.rfind("HTTP/").unwrap_or_else(|| panic!("curl got no answer: {output:?}"));
    TestResponse { body: output.stdout, complete: output.code == 0, ..parse_head(&heads[last..]) }
}

fn post(world: &World, url: &str, body: impl ToString) -> TestResponse {
    curl(world, &["--json", &body.to_string(), url])
}

fn parse_head(head: &str) -> TestResponse {
    let status = head.split_whitespace().nth(1).unwrap_or_else(|| panic!("no answer: {head:?}")).parse().unwrap();
    let fields = head.lines().skip(1).filter_map(|line| line.split_once(": "));
    let headers = fields.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    TestResponse { status, headers, body: String::new(), complete: true }
}

pub fn dial(world: &World) -> TcpStream {
    let socket = TcpStream::connect(&world.gateway.guest).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    socket
}

/// Sends `request`, in which a line break stands for CRLF, and reads one answer with no byte more.
pub fn exchange(stream: &mut (impl Read + Write), request: &str) -> TestResponse {
    stream.write_all(request.replace('\n', "\r\n").as_bytes()).unwrap();
    let (mut reader, mut head) = (BufReader::with_capacity(1, stream), String::new());
    while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).unwrap() > 0 {}
    let mut response = parse_head(&head);
    let length = response.header("content-length").map_or(0, |length| length.parse().unwrap());
    reader.take(length).read_to_string(&mut response.body).unwrap();
    response
}

fn connect_request(world: &World, target: &str) -> String {
    format!("CONNECT {target} HTTP/1.1\nHost: {target}\nProxy-Authorization: Bearer {}\n\n", world.token)
}

pub fn connect(world: &World, target: &str) -> (TcpStream, TestResponse) {
    let mut socket = dial(world);
    let response = exchange(&mut socket, &connect_request(world, target));
    (socket, response)
}

#[expect(deprecated, reason = "ring is the one provider in the build")]
pub fn client(trusted: &str) -> ClientConfig {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(trusted.as_bytes()).flatten());
    ClientConfig::builder().with_root_certificates(roots).with_no_client_auth()
}

pub fn tls(socket: TcpStream, config: ClientConfig, name: &str) -> Tls {
    StreamOwned::new(ClientConnection::new(Arc::new(config), name.to_string().try_into().unwrap()).unwrap(), socket)
}

/// An open tunnel to `api.test`.
fn intercepted(world: &World) -> Tls {
    tls(connect(world, "api.test:443").0, client(&gateway_ca(world)), "api.test")
}

pub fn has_ended(stream: &mut impl Read) -> bool {
    stream.read(&mut [0]).map_or_else(|error| error.kind() != std::io::ErrorKind::WouldBlock, |length| length == 0)
}

fn allowing(allow: Value) -> Setup {
    let mut setup = Setup::new();
    setup.config["workspaces"]["acme"]["allow"] = allow;
    setup
}

fn script(world: &World, name: &str, args: &[&str]) -> std::process::Command {
    let mut command = guest(world, tool("venv/bin/python"), &[]);
    command.arg(repository().join("tests/it/scripts").join(name)).args(args);
    command
}
