//! Variables that look like secrets.

use super::*;

#[test]
fn hidden_env_files_are_named_at_the_start() {
    let user = user::User::new("mkdir api; echo A=1 | tee .env api/.env.local .env.example .env.shown");
    let said = user.run("--expose .env.shown", "echo started >&2").ok().stderr;
    assert_contains(&said, "--expose FILE shows one: .env, api/.env.local\nstarted\n");
}

fn with_variables(mut setup: Setup, variables: &[(&str, &str)]) -> Setup {
    setup.dir.env.extend(variables.iter().map(|(name, value)| (name.to_string(), value.to_string())));
    setup
}

#[test]
fn variables_that_look_like_secrets_are_withheld_and_named() {
    let secret = [
        ("AWS_SECRET_ACCESS_KEY", "/made-up+value"),
        ("CACHE", "redis://:made-up@cache.test"),
        ("DATABASE_URL", "postgres://app:made/up@db.test/app"),
        ("DEPLOY", "-----BEGIN OPENSSH PRIVATE KEY-----\nmade-up"),
        ("MIRROR", "https://ghp_madeUp0123456789abcdef@git.test/a"),
        ("PGPASSWORD", "made-up-1"),
        ("STRIPE_SECRET_KEY", "made-up-2"),
        ("TOOL_FLAGS", "--login sk-madeUp0123456789abcdef"),
        ("npm_config__authToken", "made-up-3"),
    ];
    let harmless = [
        ("GIT_AUTHOR_NAME", "Ada"),
        ("KEYTIMEOUT", "20"),
        ("MAX_TOKENS", "4096"),
        ("PASSWORD_STORE_DIR", "/usr"),
        ("PYTHONPATH", "/opt/sk-learn-experiments-2024/lib"),
        ("REGISTRY", "http://registry.test:4873/@acme"),
        ("REMOTE", "ssh://git@git.test/a"),
        ("USE_AUTH", "true"),
    ];
    let setup = with_variables(with_variables(fixture(), &secret), &harmless);
    let output = run(&setup, "--with api", "env; cat /proc/*/environ; true").ok();
    assert!(!output.stdout.contains("made"), "{}", output.stdout);
    harmless.iter().for_each(|(name, value)| assert_contains(&output.stdout, &format!("{name}={value}\n")));
    let names = secret.map(|(name, _)| name).join(" ");
    let line = format!("keyhatch: withheld as likely secrets: {names}; --env NAME passes one");
    assert_eq!(output.stderr.lines().next(), Some(&*line));
}

#[test]
fn a_flag_or_the_files_workspace_passes_a_variable() {
    let mut setup = with_variables(Setup::new(), &[("A_TOKEN", "a-1"), ("B_TOKEN", "b-2"), ("C\x1b_TOKEN", "c-3")]);
    setup.config["workspaces"]["acme"]["sandbox"] = json!({"env": ["A_TOKEN"]});
    let output = run(&setup, "--workspace acme --env B_TOKEN", "echo $A_TOKEN $B_TOKEN").ok();
    assert_eq!(output.stdout, "a-1 b-2\n");
    assert_contains(&output.stderr, r"secrets: C\u{1b}_TOKEN;");
}

#[test]
fn a_key_that_the_gateway_uses_cannot_be_passed() {
    let setup = with_variables(fixture(), &[("COPY", SECRET)]);
    for name in ["API_KEY", "COPY", "KEYHATCH_ADMIN_TOKEN"] {
        let output = run(&setup, &format!("--with api --env {name}"), "env");
        assert_eq!((output.code, &*output.stdout), (1, ""));
        assert_contains(&output.stderr, "cannot be passed");
    }
    let refused = run(&setup, "--with api --env A=made-up", "env").stderr;
    assert!(refused.contains("takes a variable's name") && !refused.contains("made-up"), "{refused}");
}

#[test]
fn a_stored_workspace_cannot_widen_the_sandbox() {
    let (world, spec) = (Setup::new().start(), json!({"allow": ["other.test"], "sandbox": {"env": ["A_TOKEN"]}}));
    assert_contains(&world.gateway.api("PUT /api/workspaces/team", spec.clone()).body, "cannot widen the sandbox");
    world.dir.write("team.json", json!({"workspaces": {"team": spec}}).to_string());
    assert_contains(&world.dir.keyhatch(&["workspace", "import", "team.json"]).stderr, "cannot widen the sandbox");
    assert_eq!(world.gateway.api("GET /api/workspaces/team", Value::Null).status, 404);
}
