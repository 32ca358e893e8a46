//! What may and may not happen on a connection, to a guest or to an upstream.

mod guests;
mod http2;
mod isolation;
mod revocation;
mod uploads;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::proxy::{dial, exchange};
use crate::support::*;

/// The default setup, with routes for everything and a second workspace, `neighbour`, that has the same credential.
fn fixture(protocol: Protocol) -> Setup {
    let mut setup = Setup::over(protocol);
    setup.grant()["routes"] = json!(["* /**"]);
    setup.config["limits"] = json!({"max_calls": 100_000});
    setup.config["workspaces"]["neighbour"] = setup.config["workspaces"]["acme"].clone();
    setup
}

fn neighbour() -> String {
    World::token(json!({"ws": "neighbour"}))
}

/// A head for the base-URL door, up to its framing headers. `line` is a method and a path.
fn head(token: &str, line: &str) -> String {
    format!("{} HTTP/1.1\nHost: gateway\nAuthorization: Bearer {token}\n", line.replacen(" /", " /to/api/", 1))
}

/// Reads until `text` has come, and gives all that came.
fn read_until(socket: &mut impl Read, text: &str) -> String {
    let (mut all, mut piece) = (String::new(), [0; 4096]);
    while !all.contains(text) {
        let length = socket.read(&mut piece).unwrap();
        assert!(length > 0, "the connection ended before {text:?}: {all}");
        all += &String::from_utf8_lossy(&piece[..length]);
    }
    all
}
