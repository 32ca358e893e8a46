//! Authentication, and protection against cross-site requests.

use super::*;

const ADMIN_PAGES: [&str; 13] = [
    "/workspaces",
    "/workspaces/team",
    "/workspaces/team/catalogue",
    "/workspaces/team/grants/api",
    "/workspaces/team/grants/api/tools/ping",
    "/workspaces/team/grants/api/connect",
    "/workspaces/team/grants/api/test",
    "/authority",
    "/authority.csv",
    "/activity",
    "/activity/calls",
    "/activity/command?workspace=team&id=cmd_1",
    "/connect?workspace=team",
];

const ADMIN_FORMS: [&str; 14] = [
    "/workspaces",
    "/workspaces/team",
    "/workspaces/team/delete",
    "/workspaces/team/link",
    "/workspaces/team/grants/api",
    "/workspaces/team/grants/api/preview",
    "/workspaces/team/grants/api/revoke",
    "/workspaces/team/grants/api/connect",
    "/workspaces/team/grants/api/verify",
    "/workspaces/team/grants/api/test",
    "/suggestions/sug_1",
    "/connect/session?workspace=team",
    "/connect/key?workspace=team",
    "/connect/oauth?workspace=team",
];

/// Sends every admin's form, filled in so that it would be accepted, and asserts that none did anything.
fn assert_forms_refused(world: &World, status: u16, send: impl Fn(&str, &[(&str, &str)]) -> TestResponse) {
    let (etag, changes) = (team_grant(world)["etag"].take(), || api(world, "GET /api/changes", Value::Null));
    let before = changes();
    let form = [
        ("etag", etag.as_str().unwrap()),
        ("id", "new"),
        ("grant", "api"),
        ("field.token", "another"),
        ("tool", "ping"),
        ("mode", "live"),
        ("consent", "on"),
        ("decision", "accept"),
    ];
    for path in ADMIN_FORMS {
        assert_eq!(send(path, &form).status, status, "{path}");
    }
    assert_eq!(changes(), before);
    world.upstream.assert_untouched();
}

#[test]
fn nothing_opens_without_a_session() {
    let world = with_team(Setup::new(), json!("*"));
    let (approval, mut stranger) = (format!("/approvals/{}", held_write(&world, "x")), Client::stranger(&world));
    stranger.cookie = format!("keyhatch_session={ADMIN_TOKEN}");
    for path in ADMIN_PAGES.into_iter().chain(["/", "/approvals", "/pulse", &approval]) {
        assert!(stranger.get(path).taken().starts_with("/login?next=%2F"), "{path}");
    }
    stranger.post(&approval, &[("decision", "send")]).problem(401, "Your session has ended");
    assert_forms_refused(&world, 401, |path, form| stranger.post(path, form));
}

#[test]
fn only_the_admin_and_approver_tokens_sign_in() {
    let mut setup = Setup::new();
    setup.dir.env.insert("KEYHATCH_SUGGEST_TOKEN".into(), "a-suggest-token-of-32-bytes-or-more".into());
    let world = with_team(setup, json!("*"));
    let sign_in = |token: &str| Client::stranger(&world).post("/login", &[("token", token)]);
    for token in ["", "wrong", "a-suggest-token-of-32-bytes-or-more", &world.token, "line\nbreak"] {
        let response = sign_in(token);
        assert_eq!((response.status, response.header("set-cookie")), (401, None), "{token}");
    }
    let response = sign_in(&format!(" {ADMIN_TOKEN}\r\n"));
    let cookie = response.header("set-cookie").unwrap();
    assert!(
        cookie.ends_with("; Path=/; Max-Age=43200; HttpOnly; SameSite=Lax") && !cookie.contains(ADMIN_TOKEN),
        "{cookie}"
    );
}

#[test]
fn a_session_is_no_key_to_the_api_and_ends_on_signing_out() {
    let world = with_team(Setup::new(), json!("*"));
    let (client, other) = (Client::admin(&world), Client::admin(&world));
    client.get("/api/workspaces").refused(401, "token_invalid");
    client.post("/logout", &[]).taken();
    assert_eq!((client.get("/workspaces").status, other.get("/workspaces").status), (303, 200));
}

#[test]
fn signing_in_leads_back_to_the_console_only() {
    let world = Setup::new().start();
    let after = |next| Client::stranger(&world).post("/login", &[("token", ADMIN_TOKEN), ("next", next)]).taken();
    assert_eq!(after("/activity?period=7d"), "/activity?period=7d");
    for next in ["https://other.test/", "//other.test", "/\\other.test", "/\t/other.test", "javascript:0"] {
        assert_eq!(after(next), "/", "{next}");
    }
}

#[test]
fn guessing_is_throttled_and_those_who_are_in_stay_in() {
    let world = Setup::new().start();
    let sign_in = |token| Client::stranger(&world).post("/login", &[("token", token)]).status;
    let inside = Client::admin(&world);
    assert_eq!([(); 12].map(|()| sign_in(ADMIN_TOKEN)), [303; 12]);
    assert_eq!([(); 10].map(|()| sign_in("guess")), [401; 10]);
    assert_eq!([sign_in("guess"), sign_in(ADMIN_TOKEN)], [429; 2]);
    inside.page("/workspaces");
}

#[test]
fn an_approver_decides_approvals_and_nothing_else() {
    let world = with_team(Setup::new(), json!("*"));
    let (id, approver) = (held_write(&world, "x"), Client::signed_in(&world, APPROVER, "Grace"));
    for path in ADMIN_PAGES {
        approver.get(path).problem(403, "The approver token is not allowed on this page");
    }
    assert_forms_refused(&world, 403, |path, form| approver.post(path, form));
    assert_eq!(approver.get("/").taken(), "/approvals");
    approver.post(&format!("/approvals/{id}"), &[("decision", "send")]).taken();
    assert_eq!(world.upstream.last().text(), r#"{"title":"x"}"#);
    let change = api(&world, "GET /api/changes", Value::Null)["items"].as_array().unwrap().last().unwrap().clone();
    assert_eq!((&change["by"], &change["via"]), (&json!("Grace"), &json!("approver")));
}

#[test]
fn a_form_needs_its_own_sessions_token_and_its_own_origin() {
    let world = with_team(Setup::new(), json!("*"));
    let (client, other, approval) =
        (Client::admin(&world), Client::admin(&world), format!("/approvals/{}", held_write(&world, "x")));
    for (csrf, header) in [
        ("", ("accept", "*/*")),
        (&*other.csrf, ("accept", "*/*")),
        (&client.csrf, ("origin", "https://other.test")),
        (&client.csrf, ("origin", "http://127.0.0.1:1")),
        (&client.csrf, ("origin", "null")),
        (&client.csrf, ("sec-fetch-site", "same-site")),
    ] {
        let send = |path: &str, form: &[(&str, &str)]| {
            client.send("POST", path, &[header], &[form, &[("csrf", csrf)]].concat())
        };
        assert_eq!([&*approval, "/logout"].map(|path| send(path, &[("decision", "send")]).status), [403; 2]);
        assert_forms_refused(&world, 403, send);
    }
    let forced =
        Client::stranger(&world).send("POST", "/login", &[("origin", "https://other.test")], &[("token", ADMIN_TOKEN)]);
    assert_eq!((forced.status, forced.header("set-cookie")), (403, None));
}

#[test]
fn the_console_answers_only_to_its_own_names() {
    let mut world = with_team(Setup::new(), json!("*"));
    let client = Client::admin(&world);
    let status = |host| client.send("GET", "/workspaces", &[("host", host)], &[]).status;
    assert_eq!(["localhost:3100", "LOCALHOST", "[::1]:3100"].map(status), [200; 3]);
    assert_eq!(["rebound.test", "localhost.rebound.test", "127.0.0.1.rebound.test", "keys.test"].map(status), [421; 4]);
    client.send("POST", "/login", &[("host", "rebound.test")], &[("token", ADMIN_TOKEN)]).problem(421, "admin_url");

    world.config["admin_url"] = json!("https://keys.test");
    world.reload();
    assert_eq!(["keys.test", "localhost", "rebound.test"].map(status), [200, 200, 421]);
    // A proxy may pass the browser's `Host` on, or put its own.
    for host in ["keys.test", "localhost:3100"] {
        let response = client.send(
            "POST",
            "/login",
            &[("host", host), ("origin", "https://keys.test")],
            &[("token", ADMIN_TOKEN)],
        );
        assert!(response.header("set-cookie").unwrap().ends_with("; Secure"));
    }
    world.config["admin_url"] = json!("https://keys.test/console");
    assert_contains(&world.save().keyhatch(&["check"]).stderr, "not a URL with no path");
}

#[test]
fn every_answer_has_a_strict_policy_and_no_page_holds_a_secret() {
    let world = with_team(Setup::new(), json!("*"));
    held_write(&world, "x");
    let client = Client::admin(&world);
    for path in ADMIN_PAGES.into_iter().chain(["/login", "/approvals", "/workspaces/gone", "/connect?link=bad"]) {
        let response = client.get(path);
        let policy = response.header("content-security-policy").unwrap();
        assert!(policy.starts_with("default-src 'none';") && policy.contains("frame-ancestors 'none'"), "{path}");
        assert!(!policy.contains("unsafe") && !policy.contains('*') && !policy.contains("http"), "{path}");
        let headers =
            ["cache-control", "x-content-type-options", "referrer-policy"].map(|name| response.header(name).unwrap());
        assert_eq!(headers, ["no-store", "nosniff", "same-origin"], "{path}");
        for secret in [SECRET, ADMIN_TOKEN, APPROVER, SIGNING_KEY] {
            assert!(!response.body.contains(secret), "{path}");
        }
    }
}

#[test]
fn a_stranger_cannot_send_a_long_form() {
    let world = Setup::new().start();
    let response = Client::stranger(&world).post("/login", &[("token", ADMIN_TOKEN), ("name", &"n".repeat(17_000))]);
    assert_eq!((response.status, response.header("set-cookie")), (413, None));
}
