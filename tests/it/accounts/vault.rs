//! Fields from a real Vault.

use super::*;

const ROOT_TOKEN: &str = "a-root-token-for-this-test";
const FIRST: &str = "the-first-key-in-vault";
const SECOND: &str = "the-second-key-in-vault";

#[test]
#[ignore = "needs Vault"]
fn a_field_follows_its_secret_in_vault_and_each_failure_is_named() {
    let mut setup = Setup::new();
    let address = format!("127.0.0.1:{}", free_port());
    let (listen, root) = (format!("-dev-listen-address={address}"), format!("-dev-root-token-id={ROOT_TOKEN}"));
    let mut server =
        setup.dir.command(tool("conda/bin/vault"), &["server", "-dev", "-dev-no-store-token", &listen, &root]);
    let _vault = setup.dir.spawn(&mut server, "vault.log");
    let vault = |method: &str, path: &str, body: Value| {
        let request = http::Request::builder().method(method).uri(format!("http://{address}/v1/{path}"));
        let response = http().run(request.header("x-vault-token", ROOT_TOKEN).body(body.to_string()).unwrap());
        response.ok().map(TestResponse::from).filter(|response| response.status < 300)
    };
    let put = |path: &str, token: &str| vault("POST", path, json!({"data": {"token": token}}));
    eventually("Vault to start", || put("secret/data/team%20a/api", FIRST));
    setup.dir.env.insert("VAULT_ADDR".into(), format!("http://{address}/"));
    setup.dir.env.insert("VAULT_TOKEN".into(), ROOT_TOKEN.into());
    setup.config["credentials"]["key"]["fields"]["token"] = json!({"vault": "secret/team a/api#token"});

    let mut world = setup.start();
    world.ping().ok();
    put("secret/data/team%20a/api", SECOND).unwrap();
    world.ping().ok();
    let is_old = |seen: &ReceivedRequest| seen.header("authorization").unwrap().ends_with(FIRST);
    world.upstream.respond(move |seen| Reply::new(if is_old(seen) { 401 } else { 200 }, SECOND));
    assert_eq!(world.ping().ok().body, "*".repeat(SECOND.len()));
    assert_eq!(bearers(&world.upstream), [FIRST, FIRST, FIRST, SECOND]);
    world.assert_never_kept(SECOND);

    vault("POST", "sys/mounts/team/kv", json!({"type": "kv", "options": {"version": "2"}})).unwrap();
    eventually("the new engine", || put("team/kv/data/api", SECOND));
    put("secret/data/gone", SECOND).unwrap();
    vault("DELETE", "secret/data/gone", json!({})).unwrap();
    for (reference, said) in [
        ("team/kv//api#token", "ok: "),
        ("team/kv//api#key", "no text under `key`"),
        ("secret/none#token", "no such secret"),
        ("secret/data/gone#token", "without `data/`"),
        ("secret/gone#token", "was deleted"),
    ] {
        world.config["credentials"]["key"]["fields"]["token"]["vault"] = reference.into();
        assert_contains(&verify(&world), said);
    }
    world.dir.env.insert("VAULT_TOKEN".into(), "a-wrong-token".into());
    assert_contains(&verify(&world), "VAULT_TOKEN is not valid");
    vault("PUT", "sys/seal", json!({})).unwrap();
    let sealed = verify(&world);
    assert!(sealed.starts_with("could_not_check") && sealed.contains("sealed"), "{sealed}");
    assert_eq!(world.upstream.requests().len(), 5);
}
