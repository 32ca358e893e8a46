//! The Compose file and its helpers, as Compose reads them. No container is started.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn checkout() -> TestDir {
    let dir = TestDir::new();
    for file in
        ["Makefile", "deploy/compose.yaml", "deploy/.env.example", "deploy/nango-secrets", "deploy/etc/keyhatch.yaml"]
    {
        std::fs::create_dir_all(dir.path(file).parent().unwrap()).unwrap();
        std::fs::copy(repository().join(file), dir.path(file)).unwrap();
    }
    dir
}

fn model(dir: &TestDir, profile: &str) -> Value {
    let args = ["-f", "deploy/compose.yaml", "--profile", profile, "config", "--format", "json"];
    let output = Output::of(&mut dir.command(tool("conda/bin/docker-compose"), &args), "").ok();
    assert_eq!(output.stderr, "");
    output.json()
}

fn names(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

fn make(dir: &TestDir, target: &str) -> String {
    Output::of(&mut dir.command("make", &["--silent", target, "COMPOSE=echo compose"]), "").ok().stdout
}

#[test]
#[ignore = "needs Docker Compose"]
fn the_gateway_is_the_only_route_out_of_the_guests_network() {
    let dir = checkout();
    assert_eq!(names(&model(&dir, "")["services"]), ["keyhatch"]);
    let all = model(&dir, "*");
    let services = all["services"].as_object().unwrap();
    let in_sandbox = services.iter().filter(|(_, service)| service["networks"].get("sandbox").is_some());
    assert_eq!(in_sandbox.map(|(name, _)| name).collect::<Vec<_>>(), ["guest", "keyhatch"]);
    assert_eq!(
        (names(&services["guest"]["networks"]), &all["networks"]["sandbox"]["internal"]),
        (vec!["sandbox"], &json!(true))
    );
    assert_eq!(services["guest"]["cap_drop"], json!(["ALL"]));
    for port in services.values().filter_map(|service| service["ports"].as_array()).flatten() {
        assert_eq!(port["host_ip"], "127.0.0.1");
    }

    dir.keyhatch(&["check", "--config", "deploy/etc/keyhatch.yaml"]).ok();
    let outside = services["keyhatch"]["networks"]["outside"]["ipv4_address"].as_str().unwrap();
    for listener in [format!("admin: {outside}:3100"), format!("metrics: {outside}:9464")] {
        assert_contains(&dir.read("deploy/etc/keyhatch.yaml"), &listener);
    }
}

#[test]
fn the_example_environment_has_names_only_and_a_gateway_starts_with_it() {
    let mut setup = Setup::new().with_built_ins();
    let example = std::fs::read_to_string(repository().join("deploy/.env.example")).unwrap();
    for line in example.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        setup.dir.env.insert(line.strip_suffix('=').expect(line).into(), String::new());
    }
    let world = setup.start();
    world.ping_with(world.dir.keyhatch(&["token", "mint", "--workspace", "acme"]).ok().stdout.trim()).ok();
    let key = format!("Bearer {}", world.dir.read("state/admin-token").trim());
    world.gateway.api_with("GET /api/workspaces", &[("authorization", &key)], Value::Null).ok();
}

#[test]
#[ignore = "needs Docker Compose"]
fn nango_up_generates_its_secrets_once_and_keeps_them_from_the_gateway_and_the_guest() {
    let dir = checkout();
    let said = make(&dir, "nango-up");
    assert_contains(&said, "compose -f deploy/compose.yaml --profile nango up --detach nango\n\nNext:");
    assert_eq!(dir.path("deploy/.env").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let services = model(&dir, "*")["services"].take();
    for (name, length) in [("NANGO_ENCRYPTION_KEY", 44), ("NANGO_DB_PASSWORD", 48), ("NANGO_DASHBOARD_PASSWORD", 48)] {
        let secret = services["nango"]["environment"][name].as_str().unwrap();
        assert_eq!(secret.len(), length);
        assert!(!format!("{said}{}{}", services["keyhatch"], services["guest"]).contains(secret), "{name}");
    }
    let written = dir.read("deploy/.env");
    make(&dir, "nango-up");
    assert_contains(&make(&dir, "nango-down"), "rm --stop --force nango nango-db");
    assert_eq!(dir.read("deploy/.env"), written);
}

#[test]
#[ignore = "needs Docker Compose"]
fn nango_up_keeps_what_an_operator_wrote() {
    let dir = checkout();
    dir.write(
        "deploy/.env",
        "\u{feff}export NANGO_ENCRYPTION_KEY=\"mine\"\r\nNANGO_DB_PASSWORD=\r\nGITHUB_TOKEN=theirs",
    );
    make(&dir, "nango-up");
    let services = model(&dir, "nango")["services"].take();
    assert_eq!(services["nango"]["environment"]["NANGO_ENCRYPTION_KEY"], "mine");
    assert_eq!(services["nango-db"]["environment"]["POSTGRES_PASSWORD"].as_str().unwrap().len(), 48);
    assert_eq!(services["keyhatch"]["environment"]["GITHUB_TOKEN"], "theirs");
}
