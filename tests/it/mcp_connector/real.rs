//! Against the protocol's own servers.

use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::process::Command;

use super::*;
use crate::support::tool as installed;

/// The server gets its listening socket as standard input, so nothing needs to wait for it.
fn serve(setup: &Setup, listener: &TcpListener, mut command: Command) -> Process {
    let log = std::fs::File::create(setup.dir.path("server.log")).unwrap();
    let socket = OwnedFd::from(listener.try_clone().unwrap());
    let process = Process(command.stdin(socket).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    eventually("the server", || setup.dir.read("server.log").contains("ready").then_some(()));
    process
}

fn fixture_at(address: SocketAddr) -> Setup {
    let (mut setup, _) = fixture();
    setup.move_to("http", "api.test:80");
    setup.connector["trust_annotations"] = true.into();
    setup.config["egress"]["connect_to"] = json!({"api.test:80": address.to_string()});
    setup
}

fn script(name: &str) -> String {
    repository().join("tests/it/scripts").join(name).to_str().unwrap().into()
}

#[test]
#[ignore = "needs Node, Python and util-linux"]
fn server_everything_works_and_survives_its_own_restart() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let setup = fixture_at(listener.local_addr().unwrap());
    let program = installed("node/node_modules/@modelcontextprotocol/server-everything/dist/index.js");
    let confined = |setup: &Setup| {
        let mut command = setup.dir.command("unshare", &["--map-root-user", "--net", "--pid", "--kill-child"]);
        command
            .arg(installed("venv/bin/python"))
            .arg(script("bridge.py"))
            .arg("node")
            .arg(&program)
            .arg("streamableHttp");
        serve(setup, &listener, command)
    };
    let server = confined(&setup);
    let world = setup.start();
    assert_contains(&world.nh(&["list"]).ok().stdout, "echo(message) ");
    assert_contains(&world.nh(&["call", "api", "get-sum", r#"{"a":2,"b":3.5}"#]).ok().stdout, "5.5");
    assert_eq!(world.nh(&["call", "api", "get-sum", r#"{"a":"two"}"#]).code, 2);
    let slow = world.call("trigger-long-running-operation", json!({"duration": 0.2, "steps": 2}));
    assert_contains(&slow.ok().body, "completed");
    let listing = review(&world);
    assert_eq!((&listing["left_out"], &listing["withheld"]), (&json!({}), &json!([])));

    drop(server);
    let _server = confined(&world);
    assert_contains(&world.call("echo", json!({"message": "again"})).ok().body, "Echo: again");
}

#[test]
#[ignore = "needs Python"]
fn the_python_sdks_server_works_in_the_newer_era() {
    for encoding in ["json", "events"] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let setup = fixture_at(listener.local_addr().unwrap());
        let command = setup.dir.command(installed("venv/bin/python"), &[&script("mcp_wiki.py"), encoding]);
        let _server = serve(&setup, &listener, command);
        let world = setup.start();
        assert_contains(&world.nh(&["docs", "api", "add_page"]).ok().stdout, "page: {title: string");
        let page = json!({"title": "Home", "children": [{"title": "Team"}]});
        let added = world.call("add_page", json!({"space": "café", "page": page})).ok().json();
        let stars = "*".repeat(SECRET.len());
        assert_eq!(added["content"][0]["text"], format!("café/Home/Team in 2026-07-28 by Bearer {stars}"));
        world.call("add_page", json!({"space": "eng", "page": {"title": 7}})).refused(422, "invalid_args");
        assert_upstream_error(&world.call("fail", json!({})));
    }
}
