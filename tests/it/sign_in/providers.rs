//! The built-in connectors' sign-ins, against stand-ins that answer as each provider's documentation says.

use super::*;

fn standing_in_for(connector: &str, hosts: &[&str]) -> Setup {
    let mut setup = Setup::new().with_built_ins();
    setup.stand_in_for(hosts);
    setup.dir.env.insert("CLIENT_SECRET".into(), CLIENT_SECRET.into());
    setup.config["oauth_clients"] =
        json!({connector: {"client_id": "ours", "client_secret": {"env": "CLIENT_SECRET"}}});
    setup
}

#[test]
fn github_reports_a_pending_device_code_with_200_and_its_token_never_expires() {
    let (setup, polls) = (standing_in_for("github", &["github.com", "api.github.com"]), AtomicUsize::new(0));
    setup.upstream.respond(move |seen| match seen.target.as_str() {
        "/login/device/code" => Reply::json(
            200,
            json!({
                "device_code": "the-device-code", "user_code": "WDJB-MJHT", "expires_in": 900, "interval": 1,
                "verification_uri": "https://github.com/login/device",
            }),
        ),
        "/login/oauth/access_token" if polls.fetch_add(1, Ordering::Relaxed) == 0 => {
            Reply::json(200, json!({"error": "authorization_pending"}))
        }
        "/login/oauth/access_token" => Reply::new(200, "access_token=gho_made_up&scope=repo%2Cgist&token_type=bearer"),
        _ => Reply::json(200, json!({})),
    });
    let said = connect_by_cli(setup.save(), &["github", "--device", "--tools", "get_issue"], |_| ()).unwrap();
    assert!(said.contains("WDJB-MJHT") && said.contains("signed in\n") && !said.contains("the-device-code"), "{said}");
    assert_eq!(params(setup.upstream.requests()[0].text())["scope"], "repo");
    setup.dir.keyhatch(&["credential", "verify", "github_oauth"]).ok();
    let last = setup.upstream.last();
    assert_eq!((last.target.as_str(), last.header("authorization")), ("/rate_limit", Some("Bearer gho_made_up")));
    assert_eq!(setup.upstream.requests().len(), 5, "the code, two polls and two checks");
}

#[test]
fn slack_separates_scopes_with_commas_and_gives_a_token_of_type_bot() {
    let setup = standing_in_for("slack", &["slack.com"]);
    let installed = json!({"ok": true, "access_token": "xoxb-made-up", "token_type": "bot", "scope": "chat:write"});
    setup.upstream.respond(move |_| Reply::json(200, installed.clone()));
    let said = connect_by_cli(setup.save(), &["slack"], |page| {
        let scope = &query_of(page)["scope"];
        assert!(page.starts_with("https://slack.com/oauth/v2/authorize?"), "{page}");
        assert!(scope.split(',').any(|one| one == "chat:write") && !scope.contains(' '), "{scope}");
        answer_cli(page, "code=the-code").ok();
    });
    said.unwrap();
    let [exchange, check] = &setup.upstream.requests()[..] else { panic!("{:?}", setup.upstream.requests()) };
    assert!(
        exchange.target == "/api/oauth.v2.access" && exchange.header("authorization").unwrap().starts_with("Basic")
    );
    assert_eq!(check.header("authorization"), Some("Bearer xoxb-made-up"));
}

#[test]
fn google_is_asked_for_offline_access_and_a_token_without_it_runs_out() {
    let setup = standing_in_for("spreadsheet", &["oauth2.googleapis.com"]);
    setup.upstream.respond(|_| Reply::json(200, json!({"access_token": "ya29.made-up", "expires_in": "3"})));
    let said = connect_by_cli(setup.save(), &["spreadsheet", "--tools", "list_rows"], |page| {
        let asked = query_of(page);
        assert_eq!(asked["scope"], "https://www.googleapis.com/auth/spreadsheets.readonly");
        assert_eq!([&asked["access_type"], &asked["prompt"]], ["offline", "consent"]);
        answer_cli(page, "code=the-code").ok();
    });
    said.unwrap();
    assert_eq!(token_requests(&setup.upstream)[0]["client_secret"], CLIENT_SECRET);
    let verify = || setup.dir.keyhatch(&["credential", "verify", "spreadsheet_oauth"]).stdout;
    eventually("the token to expire", || verify().contains("must connect again").then_some(()));
}

#[test]
fn gitlab_signs_in_at_the_host_that_its_connector_fixes() {
    let setup = standing_in_for("gitlab", &["gitlab.com"]);
    setup.upstream.respond(|_| Reply::json(200, json!({"access_token": "made-up", "refresh_token": "made-up-too"})));
    connect_by_cli(setup.save(), &["gitlab"], |page| drop(answer_cli(page, "code=the-code"))).unwrap();
    let check = setup.upstream.last();
    assert_eq!((check.host.as_str(), check.header("authorization")), ("gitlab.com", Some("Bearer made-up")));
}

#[test]
fn a_signed_in_token_takes_the_place_of_a_key_in_a_header_of_its_own() {
    let mut setup = with_provider(3600);
    setup.connector["auth"]["type"] = "header".into();
    setup.connector["auth"]["headers"] = json!({"X-Ticket-Pass": "{token}", "X-Version": "2"});
    let world = with_team(setup);
    connect_team(&world).taken();
    let request = http().get(format!("http://{}/to/api/ping", world.gateway.guest)).header("x-ticket-pass", "unused");
    let token = World::token(json!({"ws": "team"}));
    TestResponse::from(request.header("authorization", format!("Bearer {token}")).call().unwrap()).ok();
    let seen = world.upstream.last();
    let headers = ["authorization", "x-ticket-pass", "x-version"].map(|name| seen.header(name));
    assert_eq!((seen.target.as_str(), headers), ("/ping", [Some("Bearer access-token-1"), None, Some("2")]));
}
