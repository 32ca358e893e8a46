//! Schemathesis, driven by the gateway's own description of its API.

use super::*;

#[test]
#[ignore = "needs Schemathesis"]
fn schemathesis_finds_no_server_error_and_no_answer_that_breaks_the_description() {
    let mut setup = gated().with_built_ins();
    // Nango is not called, since no key is set. Its address is on loopback all the same.
    setup.dir.env.insert("NANGO_HOST".into(), format!("https://{}", setup.upstream.address));
    let world = setup.start();
    team(&world, "stored-secret");
    world.ping().ok();
    pending(world.write());

    let (description, key) =
        (format!("http://{}/api/openapi.json", world.gateway.admin), format!("Authorization: Bearer {ADMIN_TOKEN}"));
    let mut command = world.dir.command(tool("venv/bin/schemathesis"), &["run", &description, "--header", &key]);
    command.args(["--checks", "not_a_server_error,content_type_conformance,response_schema_conformance"]);
    command.args([
        "--phases",
        "fuzzing",
        "--seed",
        "1",
        "--max-examples",
        "20",
        "--no-shrink",
        "--request-timeout",
        "60",
    ]);
    command.args(["--suppress-health-check", "all", "--warnings", "off", "--max-redirects", "0"]);
    command.env("SCHEMATHESIS_HOOKS", repository().join("tests/it/scripts/schemathesis_hooks.py"));
    let report = Output::of(command.env("PYTHONDONTWRITEBYTECODE", "1"), "").ok().stdout;

    let paths = get(&world, "openapi.json")["paths"].take();
    let operations: usize = paths.as_object().unwrap().values().map(|methods| methods.as_object().unwrap().len()).sum();
    assert_contains(&report, &format!("Tested: {operations}"));
    assert!(listed(&world, "changes", "id").len() > 4, "no generated change got past validation");
    assert_eq!(world.dns.asked(), [""; 0]);
    assert!(writes(&world) <= 1, "it may find the approval and run it, but only once");
    assert!(!world.dir.read("serve.log").contains("panicked"));
}
