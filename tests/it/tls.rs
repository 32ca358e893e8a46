//! TLS on the guest and admin ports.

use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::*;

const PING: &str = "https://api.test/ping";

/// Both ports show a certificate for 127.0.0.1, from the CA in `ca.pem`.
fn fixture() -> Setup {
    let mut setup = Setup::new();
    issue(&setup.dir, &setup.ca);
    let files = json!({"cert": "port.pem", "key": "port-key.pem"});
    setup.config["tls"] = json!({"guest": files, "admin": files});
    // The URLs that are handed out come from these.
    for port in ["guest", "admin"] {
        setup.config["listen"][port] = format!("127.0.0.1:{}", free_port()).into();
    }
    setup
}

fn issue(dir: &TestDir, ca: &Ca) {
    let (certificate, key) = ca.issue(&["127.0.0.1"]);
    dir.write("port.pem", certificate);
    dir.write("port-key.pem", key);
}

fn shell(dir: &TestDir, script: &str) -> Output {
    Output::of(&mut dir.command("bash", &["-euc", script]), "")
}

fn curl(world: &World, args: &[&str]) -> Output {
    let usual = ["--silent", "--show-error", "--include", "--max-time", "60", "--cacert", "ca.pem"];
    Output::of(world.dir.command("curl", &usual).args(args), "")
}

/// Whether both ports show a certificate from the CA in the file `trusted`.
fn is_trusted_by(world: &World, trusted: &str) -> bool {
    let urls = [format!("https://{}/ca.pem", world.gateway.guest), format!("https://{}/login", world.gateway.admin)];
    urls.iter().all(|url| curl(world, &["--cacert", trusted, url]).code == 0)
}

/// Runs `script` with what `guest env` prints, and nothing else of the gateway's.
fn guest(world: &World, script: &str) -> Output {
    let bundle = world.dir.write("bundle.pem", world.dir.keyhatch(&["ca"]).ok().stdout + &world.ca.pem());
    let args = ["guest", "env", "--workspace", "acme", "--ca-bundle", bundle.to_str().unwrap()];
    let env = world.dir.keyhatch(&args).ok().stdout;
    let mut command = world.dir.command("bash", &["-euc", script]);
    command.env_clear().env("PATH", search_path()).env("NH", env!("CARGO_BIN_EXE_nh"));
    Output::of(command.envs(env.lines().map(|line| line.split_once('=').unwrap())), "")
}

#[test]
fn every_door_works_over_tls_with_the_guests_variables() {
    let world = fixture().start();
    world.upstream.respond(|seen| Reply::new(200, seen.header("authorization").unwrap().to_string()));
    let proxied = r#"curl -sS --proxy-cacert "$SSL_CERT_FILE""#;
    let scripts = [
        "$NH call api ping".to_string(),
        r#"curl -sS -H "Authorization: Bearer $NH_CALL_TOKEN" "${NH_API_URL%/connector}/to/api/ping""#.into(),
        format!("{proxied} --http1.1 {PING}"),
        format!("{proxied} --http2 {PING}"),
    ];
    for script in &scripts {
        assert_eq!(
            guest(&world, script).ok().stdout.trim(),
            format!("Bearer {}", "*".repeat(SECRET.len())),
            "{script}"
        );
    }
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "api__ping"}});
    let by_mcp =
        format!(r#"curl -sS -H "Authorization: Bearer $NH_CALL_TOKEN" --json '{call}' "${{NH_API_URL%/*}}/mcp""#);
    assert_contains(&guest(&world, &by_mcp).ok().stdout, &format!("Bearer {}", "*".repeat(SECRET.len())));
    let seen = world.upstream.requests();
    assert_eq!(seen.len(), scripts.len() + 1);
    assert!(seen.iter().all(|seen| seen.header("authorization").unwrap().ends_with(SECRET)));
}

#[test]
#[ignore = "needs Python"]
fn python_s_clients_work_over_tls_with_the_guests_variables() {
    let (world, python) = (fixture().start(), tool("venv/bin/python"));
    world.upstream.respond(|seen| Reply::new(200, seen.header("authorization").unwrap().to_string()));
    for client in ["requests", "httpx"] {
        let script = format!(r#"'{}' -c 'import {client}; print({client}.get("{PING}").text)'"#, python.display());
        assert_eq!(guest(&world, &script).ok().stdout.trim(), format!("Bearer {}", "*".repeat(SECRET.len())));
    }
    let seen = world.upstream.requests();
    assert_eq!(seen.len(), 2);
    assert!(seen.iter().all(|seen| seen.header("authorization").unwrap().ends_with(SECRET)));
}

#[test]
fn tunnels_pass_inside_tls_and_large_answers_arrive_whole() {
    const LENGTH: usize = 6 << 20;
    let mut setup = fixture();
    setup.config["workspaces"]["acme"]["allow"] = json!(["other.test"]);
    let world = setup.start();
    world.upstream.respond(|_| Reply::new(200, "0123456\n".repeat(LENGTH / 8)));
    // The reader starts late, so that every buffer on the way fills up.
    let fetch = |args| format!(r#"curl -sS -m 60 --proxy-cacert "$SSL_CERT_FILE" {args} | (sleep 0.5; wc -c)"#);
    for args in ["--cacert ca.pem https://other.test/", "--http1.1 https://api.test/ping"] {
        assert_eq!(guest(&world, &fetch(args)).ok().stdout.trim(), LENGTH.to_string(), "{args}");
    }

    world.upstream.respond(|_| Reply::new(200, ""));
    guest(&world, "git ls-remote https://other.test/web.git").ok();
    assert_contains(&world.upstream.last().target, "/web.git/");
}

#[test]
fn the_urls_that_the_gateway_hands_out_say_https() {
    let world = fixture().start();
    let (guest_port, admin) = (&world.gateway.guest, &world.gateway.admin);
    let key = format!("Authorization: Bearer {ADMIN_TOKEN}");
    let post = |path: &str, body: Value| {
        curl(&world, &["-H", &key, "--json", &body.to_string(), &format!("https://{admin}/api/{path}")]).ok().stdout
    };
    assert_contains(&post("commands", json!({"workspace": "acme"})), &format!("https://{guest_port}/connector"));
    curl(&world, &["-H", &key, "-X", "PUT", "--json", "{}", &format!("https://{admin}/api/workspaces/team")]).ok();
    assert_contains(&post("workspaces/team/connect-link", json!({})), &format!("https://{admin}/connect?link="));

    world.upstream.respond(|_| Reply::redirect(302, "https://api.test/next"));
    let token = format!("Authorization: Bearer {}", world.token);
    let response = curl(&world, &["-H", &token, &format!("https://{guest_port}/to/api/ping")]).ok().stdout;
    assert_contains(&response, &format!("https://{guest_port}/to/api/next"));
}

#[test]
fn the_console_takes_forms_from_its_https_origin_alone_and_its_cookie_is_secure() {
    let world = fixture().start();
    let admin = &world.gateway.admin;
    // A client that never begins its handshake holds up no other.
    let _silent = TcpStream::connect(admin).unwrap();
    let sign_in = |scheme: &str| {
        let (origin, form) = (format!("Origin: {scheme}://{admin}"), format!("token={ADMIN_TOKEN}"));
        curl(&world, &["-H", &origin, "--data", &form, &format!("https://{admin}/login")]).ok().stdout
    };
    assert_contains(&sign_in("https"), "HttpOnly; SameSite=Lax; Secure");
    assert_contains(&sign_in("http"), "HTTP/1.1 403");
}

#[test]
fn plain_http_is_told_to_use_tls_and_makes_no_call() {
    let world = fixture().start();
    for response in [world.ping(), world.gateway.api("GET /api/workspaces", Value::Null)] {
        assert_eq!(
            (response.status, &*response.body, response.complete),
            (400, "This port speaks TLS: use https://.\n", true)
        );
    }
    world.upstream.assert_untouched();
}

#[test]
fn each_port_has_its_own_setting() {
    let mut setup = fixture();
    setup.config["tls"].as_object_mut().unwrap().remove("guest");
    let world = setup.start();
    world.ping().ok();
    assert_eq!(world.gateway.api("GET /api/workspaces", Value::Null).status, 400);
}

#[test]
fn renewed_files_are_picked_up_and_bad_ones_hold_no_revocation_up() {
    let mut world = fixture().start();
    let next = Ca::new();
    world.dir.write("next.pem", next.pem());
    assert!(is_trusted_by(&world, "ca.pem") && !is_trusted_by(&world, "next.pem"));
    issue(&world.dir, &next);
    eventually("the new certificate", || is_trusted_by(&world, "next.pem").then_some(()));

    world.dir.write("port-key.pem", next.issue(&["127.0.0.1"]).1);
    world.grant()["tools"] = json!(["get_ticket"]);
    world.save();
    let list = || guest(&world, "SSL_CERT_FILE=next.pem $NH list").ok().stdout;
    eventually("the revocation", || (!list().contains("ping")).then_some(()));
    eventually("the metric", || {
        world.gateway.probe("/metrics").body.contains("keyhatch_last_reload_successful 0").then_some(())
    });
    assert_contains(&world.dir.read("serve.log"), "not renewed: the old certificate stays");
    assert!(is_trusted_by(&world, "next.pem"));
}

#[test]
fn a_reload_does_not_turn_tls_off() {
    let mut world = fixture().start();
    world.config["tls"] = json!({});
    world.reload();
    assert_contains(&world.dir.read("serve.log"), "adding or removing `tls.guest` takes a restart");
    assert!(is_trusted_by(&world, "ca.pem"));
}

#[test]
fn bad_files_stop_the_start_and_are_named() {
    let setup = fixture();
    let dir = setup.save();
    dir.write("other-key.pem", setup.ca.issue(&["127.0.0.1"]).1);
    dir.write("ca.der", pem::parse(setup.ca.pem()).unwrap().contents());
    dir.write("encrypted.pem", test_key("rsa-encrypted.pem"));
    dir.write("short.pem", test_key("rsa-1024.pem"));
    let cases = [
        ("rm port.pem", "cannot read port.pem: No such file"),
        (": >port-key.pem", "port-key.pem is empty"),
        ("cp port-key.pem port.pem", "port.pem holds no PEM certificate"),
        ("cp port.pem port-key.pem", "port-key.pem holds no PEM private key"),
        ("truncate -s 200 port.pem", "port.pem is damaged or cut short"),
        ("cp other-key.pem port-key.pem", "port-key.pem is not the key of the first certificate in port.pem"),
        ("cp ca.der port.pem", "port.pem is not PEM text"),
        ("cp encrypted.pem port-key.pem", "has a passphrase"),
        ("cp short.pem port-key.pem", "is not a key for RSA of 2048"),
    ];
    for (damage, said) in cases {
        issue(dir, &setup.ca);
        shell(dir, damage).ok();
        assert_contains(&dir.keyhatch(&["check"]).ok().stderr, said);
        let output = dir.keyhatch(&["serve"]);
        assert_eq!(output.code, 1);
        assert_contains(&output.stderr, "`tls.guest` cannot be used");
        assert_contains(&output.stderr, said);
    }
}

#[test]
fn one_file_from_windows_with_an_old_style_rsa_key_works() {
    let mut setup = fixture();
    setup.dir.write("own.pem", test_key("rsa-certificate.pem"));
    let both = format!("\u{feff}{}{}", test_key("rsa-pkcs1.pem"), setup.dir.read("own.pem"));
    setup.dir.write("both.pem", both.replace('\n', "\r\n"));
    let files = json!({"cert": "both.pem", "key": "both.pem"});
    setup.config["tls"] = json!({"guest": files, "admin": files});
    assert!(is_trusted_by(&setup.start(), "own.pem"));
}

#[test]
fn a_url_that_does_not_fit_the_certificate_is_warned_of() {
    let mut setup = fixture();
    assert_eq!(setup.save().keyhatch(&["check"]).ok().stderr, "");
    setup.config["public_url"] = json!("https://gateway.test:3001");
    setup.config["admin_url"] = json!("http://127.0.0.1:3100");
    let (checked, world) = (setup.save().keyhatch(&["check"]).ok().stderr, setup.start());
    for said in [checked, world.dir.read("serve.log")] {
        assert_contains(&said, "does not name gateway.test, the host in `public_url`");
        assert_contains(&said, "`admin_url` starts with http://");
    }
}

#[test]
fn run_keeps_its_own_plain_port_and_hides_the_key() {
    let mut setup = fixture();
    setup.config["public_url"] = json!("https://gateway.test:3001");
    setup.upstream.respond(|_| Reply::redirect(302, "https://api.test/next"));
    let script =
        r#"cat port-key.pem; curl -sSi -H "Authorization: Bearer $NH_CALL_TOKEN" "${NH_API_URL%/*}/to/api/ping""#;
    let said = setup.save().keyhatch(&["run", "--workspace", "acme", "--", "bash", "-c", script]).ok().stdout;
    assert!(said.contains("http://127.0.0.1:") && !said.contains("PRIVATE KEY"), "{said}");
}
