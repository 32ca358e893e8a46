use super::*;

#[test]
#[ignore = "needs openssl and Python"]
fn leaves_pass_the_strictest_checks_and_are_kept() {
    let world = Setup::new().start();
    let leaf = || {
        let mut stream = intercepted(&world);
        stream.conn.complete_io(&mut stream.sock).unwrap();
        pem::encode(&pem::Pem::new("CERTIFICATE", stream.conn.peer_certificates().unwrap()[0].to_vec()))
    };
    assert_eq!(leaf(), leaf());
    world.dir.write("leaf.pem", leaf());
    world.dir.write("gateway.pem", gateway_ca(&world));
    let strictly = "verify -x509_strict -purpose sslserver -verify_hostname api.test -CAfile gateway.pem leaf.pem";
    Output::of(&mut world.dir.command("openssl", &strictly.split(' ').collect::<Vec<_>>()), "").ok();
    let fetch =
        format!("import sys, urllib.request; assert sys.version_info >= (3, 13); urllib.request.urlopen('{TICKET}')");
    Output::of(&mut guest(&world, tool("conda/bin/python3.13"), &["-c", &fetch]), "").ok();
    assert_eq!(world.upstream.requests().len(), 1);
}

#[test]
fn the_ca_is_made_once_and_its_key_is_not_kept_in_clear() {
    let mut world = Setup::new().start();
    let ca = gateway_ca(&world);
    assert_eq!(world.gateway.api("POST /api/commands", json!({"workspace": "acme"})).ok().json()["ca_pem"], ca);
    world.assert_never_kept("PRIVATE KEY");
    assert_eq!(world.dir.keyhatch(&["ca"]).ok().stdout, ca);
    world.restart();
    assert_eq!(gateway_ca(&world), ca);
    assert_eq!(ca.matches("BEGIN").count(), 1);
}

#[test]
fn the_operator_may_bring_a_ca() {
    let mut setup = Setup::new();
    for name in ["own.key", "own.pem", "stray.key", "stray.pem"] {
        setup.dir.write(name, test_key(&format!("ca-{name}")));
    }
    setup.config["ca"] = json!({"cert": "own.pem", "key": "stray.key"});
    assert_contains(&setup.save().keyhatch(&["serve"]).stderr, "the key is not the certificate's");
    setup.config["ca"]["key"] = "own.key".into();
    let mut world = setup.start();
    let own = world.dir.path("own.pem");
    curl(&world, &["--cacert", own.to_str().unwrap(), TICKET]).ok();

    world.config["ca"] = json!({"cert": "stray.pem", "key": "stray.key"});
    world.reload();
    assert_contains(&world.dir.read("serve.log"), "`ca` change only at a restart");
    curl(&world, &["--cacert", own.to_str().unwrap(), TICKET]).ok();
}

#[test]
fn a_guest_elsewhere_sets_itself_up_from_the_guest_port() {
    let mut setup = Setup::new();
    setup.config["listen"]["guest"] = format!("127.0.0.1:{}", free_port()).into();
    setup.dir.env.insert("KEYHATCH_NH".into(), env!("CARGO_BIN_EXE_nh").into());
    let world = setup.start();
    let env = world.dir.keyhatch(&["guest", "env", "--workspace", "acme", "--ca-bundle", "fetched.pem"]).ok().stdout;
    let steps = format!(
        "curl -sf http://{0}/ca.pem -o fetched.pem && curl -sf http://{0}/nh -o nh && chmod +x nh && ./nh call api ping && curl -sf {TICKET}",
        world.gateway.guest
    );
    let mut shell = world.dir.command("sh", &["-c", &steps]);
    Output::of(shell.envs(env.lines().map(|line| line.split_once('=').unwrap())), "").ok();
    assert_eq!(world.upstream.requests().len(), 2);
}
