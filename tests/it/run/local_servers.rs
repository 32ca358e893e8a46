//! Servers on loopback, inside the sandbox and outside it.

use super::*;

#[test]
fn an_allowed_local_port_needs_no_setting_and_opens_no_other() {
    let mut setup = fixture();
    let [allowed, other] = [(); 2].map(|()| Upstream::start(&setup.ca, Protocol::Plain));
    let (port, other_port) = (allowed.address.port(), other.address.port());
    // A parent proxy would take `localhost` for its own machine.
    setup.config["egress"]["parent_proxy"] = format!("http://{}", other.address).into();
    for host in ["localhost", "127.0.0.1"] {
        let script = format!(
            "curl -sf http://{host}:{port}/ && curl -sf --noproxy '' http://{host}:{port}/ &&
            curl -s --noproxy '' http://{host}:{other_port}/"
        );
        let output = run(&setup, &format!("--allow {host}:{port}"), &script).ok();
        assert_contains(&output.stdout, "If the server is in your sandbox, connect to it with no proxy");
    }
    assert_eq!(allowed.requests().len(), 4);
    other.assert_untouched();
}

#[test]
fn a_name_with_a_private_address_needs_its_own_flag() {
    let setup = fixture();
    let plain = Upstream::start(&setup.ca, Protocol::Plain);
    setup.dns.set("nas.test", &["127.0.0.1"], 60);
    let host = format!("nas.test:{}", plain.address.port());
    let script = format!("curl -s http://{host}/");
    assert_contains(&run(&setup, &format!("--allow {host}"), &script).stdout, "--allow-private");
    plain.assert_untouched();
    run(&setup, &format!("--allow-private {host}"), &script).ok();
    assert_eq!(plain.requests().len(), 1);
}

#[test]
fn a_flag_is_no_leave_to_send_a_credential_without_tls() {
    let mut setup = fixture();
    let plain = Upstream::start(&setup.ca, Protocol::Plain);
    let host = plain.address.to_string();
    setup.move_to("http", &host);
    for flag in ["--allow", "--allow-private"] {
        let output = run(&setup, &format!("--with api {flag} {host}"), "nh call api ping");
        assert_contains(&(output.stdout + &output.stderr), "Use `https://`");
    }
    plain.assert_untouched();
}

#[test]
fn the_summary_offers_no_flag_for_a_local_host() {
    let setup = fixture();
    let local = Upstream::start(&setup.ca, Protocol::Plain);
    let hosts = ["localhost", "app.localhost", "127.0.0.1"].map(|name| format!("{name}:{}", local.address.port()));
    let script = format!("for host in {} other.test; do curl -s --noproxy '' http://$host/; done", hosts.join(" "));
    let summary = run(&setup, "--with api", &script).ok().stderr;
    let (named, flags) = summary.split_once("to allow what was refused: ").unwrap();
    assert_contains(named, &format!("on your machine or network: {}", hosts.join(", ")));
    assert!(flags.starts_with("--allow other.test") && flags.matches("--allow").count() == 1, "{flags}");
    local.assert_untouched();
}

#[test]
fn the_guest_s_own_servers_are_not_asked_of_the_gateway() {
    // Nothing listens there in the sandbox, so a direct connection fails with 7. The gateway would answer 403.
    let script =
        "for host in localhost 127.0.0.1 0.0.0.0 '[::1]' '[::]'; do curl -sg http://$host:8000/; echo $?; done";
    for flags in ["--with api", "--allow localhost:8801 127.0.0.1:8801"] {
        let output = run(&fixture(), flags, script).ok();
        assert_eq!(output.stdout, "7\n".repeat(5), "{flags}");
        assert_contains(&output.stderr, "0 calls");
    }
}

#[test]
fn a_guest_elsewhere_gets_the_same_variables() {
    let mut setup = Setup::new();
    setup.config["public_url"] = "http://gateway.test:3001".into();
    setup.config["workspaces"]["acme"]["allow"] = json!(["localhost:8801"]);
    let env = setup.save().keyhatch(&["guest", "env", "--workspace", "acme", "--json"]).ok().json();
    assert_eq!([&env["NO_PROXY"], &env["NODE_USE_ENV_PROXY"]], ["gateway.test,127.0.0.1,::1,0.0.0.0,::", "1"]);
}
