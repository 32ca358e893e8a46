//! `--publish`: the user's browser reaches a server in the sandbox.

use std::net::TcpListener;

use super::*;

/// Starts a run, and returns it with the URL that it prints for each port.
fn start(setup: &Setup, flags: &str, script: &str, ports: usize) -> (Process, Vec<String>) {
    let running = setup.dir.spawn(&mut run_command(setup, flags, script), "run.log");
    let urls = eventually("the URLs", || {
        let log = setup.dir.read("run.log");
        let urls = Vec::from_iter(log.lines().filter_map(|line| Some(line.split_once(" is at ")?.1.to_string())));
        (urls.len() == ports && log.ends_with('\n')).then_some(urls)
    });
    (running, urls)
}

fn dev_server(address: &str, port: u16) -> String {
    let script = repository().join("tests/it/scripts/dev_server.py");
    format!("'{}' '{}' {address} {port} 2>/dev/null", tool("venv/bin/python").display(), script.display())
}

fn port_of(url: &str) -> u16 {
    url::Url::parse(url).unwrap().port().unwrap()
}

/// The response's head and body. curl itself takes a name below `localhost` for loopback.
fn curl(setup: &Setup, args: &[&str]) -> String {
    Output::of(setup.dir.command("curl", &["-si", "--max-time", "60"]).args(args), "").ok().stdout
}

fn wait_for_server(setup: &Setup, url: &str) {
    eventually("the server", || curl(setup, &[url]).find("Dev server"));
}

#[test]
fn a_port_is_served_on_loopback_under_its_own_name_until_the_run_ends() {
    let mut setup = fixture();
    let kept = free_port();
    setup.config["workspaces"] = json!({"web": {"allow": ["other.test"], "sandbox": {"publish": [kept]}}});
    setup.save();
    let script = "until [ -e done ]; do sleep 0.05; done";
    let (mut running, urls) = start(&setup, "--workspace web --publish 0:3000", script, 2);
    assert!(urls[1].ends_with(&format!(".localhost:{kept}/")), "{urls:?}");
    assert_contains(&curl(&setup, &[&urls[0]]), "Nothing listens on port 3000 in the sandbox yet");

    let local = format!("http://localhost:{kept}/app?tab=1");
    assert_contains(&curl(&setup, &[&local]), &format!("location: {}app?tab=1", urls[1]));
    for header in ["Host: rebound.test", "Sec-Fetch-Mode: no-cors"] {
        let response = curl(&setup, &["-H", header, &local]);
        assert!(response.contains(" 421 ") && !response.contains(".localhost"), "{response}");
    }
    // This would fail if the run listened on every address.
    TcpListener::bind(("127.0.0.2", kept)).unwrap();
    setup.dir.write("done", "");
    assert!(running.0.wait().unwrap().success());
    TcpListener::bind(("127.0.0.1", kept)).unwrap();
}

#[test]
fn the_command_is_told_each_url_and_a_port_may_have_two() {
    let (first, second) = (free_port(), free_port());
    let flags = format!("--allow other.test --publish {first}:3000 --publish {second}:3000 {first}:3000");
    let output = run(&fixture(), &flags, "echo $NH_PROMPT").ok();
    let urls = Vec::from_iter(output.stderr.lines().filter_map(|line| Some(line.split_once(" is at ")?.1)));
    assert_eq!(Vec::from_iter(urls.iter().map(|url| port_of(url))), [first, second]);
    urls.iter().for_each(|url| assert_contains(&output.stdout, &format!("port 3000 is at {url} ")));
}

#[test]
fn a_port_that_cannot_be_published_stops_the_run() {
    let mut setup = fixture();
    let (busy, console) = (TcpListener::bind("127.0.0.1:0").unwrap(), free_port());
    setup.config["listen"]["admin"] = format!("127.0.0.1:{console}").into();
    for (flags, why) in [
        (busy.local_addr().unwrap().port().to_string(), "it is in use on this machine"),
        (console.to_string(), "`listen` gives it to Keyhatch"),
        ("0:8801 --allow other.test:8801".into(), "it leads to the hosts that the command may reach"),
        (format!("{0}:3000 {0}:3001", free_port()), "twice"),
        ("0".into(), "is not a port"),
        ("0:3000 --no-isolation".into(), "cannot be used with"),
    ] {
        assert_contains(&run(&setup, &format!("--with api --publish {flags}"), "touch started").stderr, why);
    }
    assert!(!setup.dir.path("started").exists());
}

#[test]
#[ignore = "needs Python"]
fn a_server_that_starts_late_is_reached_and_never_gets_or_sets_the_consoles_cookie() {
    let setup = fixture();
    setup.save();
    let servers =
        [("127.0.0.1", 3001), ("::1", 3002), ("0.0.0.0", 3003)].map(|(address, port)| dev_server(address, port));
    let script = format!("until [ -e go ]; do sleep 0.05; done; {}", servers.join(" & "));
    let (_running, urls) = start(&setup, "--with api --publish 0:3001 0:3002,0:3003", &script, 3);
    assert_contains(&curl(&setup, &[&urls[0]]), " 502 ");
    setup.dir.write("go", "");
    urls.iter().for_each(|url| wait_for_server(&setup, url));

    let (upload, cookies) = ("x".repeat(300_000), "Cookie: keyhatch_session=the-users; theme=light");
    setup.dir.write("upload", &upload);
    let response = curl(&setup, &["-H", cookies, "--data-binary", "@upload", &format!("{}own", urls[0])]);
    assert!(response.ends_with(&upload) && response.contains("theme=dark") && !response.contains("keyhatch_session"));
    assert_contains(&setup.dir.read("requests.log"), r#""cookie": "theme=light""#);

    let port = port_of(&urls[0]);
    for name in ["localhost", "127.0.0.1", "other.localhost"] {
        // The second request follows on the connection of the first.
        let other = format!("Host: {name}:{port}");
        let response =
            curl(&setup, &[&urls[0], "--next", "-si", "-H", &other, "-H", cookies, &format!("{}foreign", urls[0])]);
        assert_contains(&response, " 307 ");
    }
    let received = setup.dir.read("requests.log");
    assert!(!received.contains("the-users") && !received.contains("foreign"), "{received}");
}

#[test]
#[ignore = "needs Chromium, Node and Python"]
fn a_published_page_gets_no_hold_on_the_console() {
    let mut setup = Setup::new();
    setup.config["approvals"]["wait"] = "60s".into();
    let world = setup.start();
    let script = format!(
        "{} & until [ -e signed-in ]; do sleep 0.05; done; curl -sf https://other.test/ && touch reached; wait",
        dev_server("127.0.0.1", 3000)
    );
    let (_running, urls) = start(&world, "--workspace acme --publish 0:3000", &script, 1);
    wait_for_server(&world, &urls[0]);
    let scene = json!({
        "console": format!("http://{}", world.gateway.admin.replace("127.0.0.1", "localhost")), "published": urls[0],
        "adminToken": ADMIN_TOKEN, "secrets": [SECRET, ADMIN_TOKEN], "connect": world.upstream.address,
        "modules": tool("node/node_modules"), "screenshots": std::env::var("SCREENSHOTS").ok(),
    });
    let mut node = world.dir.command("node", &[]);
    Output::of(node.arg(repository().join("tests/it/console/browser/publish.mjs")), &scene.to_string()).ok();

    eventually("the guest's request", || world.dir.path("reached").exists().then_some(()));
    assert_eq!(world.upstream.requests().len(), 1);
    let received = world.dir.read("requests.log");
    assert_contains(&received, "/hot");
    assert!(!received.contains("keyhatch_session") && !received.contains("/fetched"), "{received}");
}
