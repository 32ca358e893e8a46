//! What a sign-in in a browser asks for, and what it is bound to.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use sha2::{Digest, Sha256};

use super::*;

const RETURN_URL: &str = "https://app.example/settings?tab=agents";

#[test]
fn a_link_connects_with_pkce_and_only_the_granted_scopes_and_returns_to_the_host() {
    let mut world = with_team(with_provider(3600));
    let (mut user, link) = (Client::stranger(&world), link(&world, json!({"return_url": RETURN_URL})));
    let page = begin(&mut user, &link, "api");
    let asked = query_of(&page);
    assert!(page.starts_with("https://other.test/authorize?") && !page.contains(&link[5..]), "{page}");
    assert_eq!(
        [&asked["scope"], &asked["client_id"], &asked["code_challenge_method"]],
        ["tickets:read", "ours", "S256"]
    );
    assert_eq!(asked["redirect_uri"], format!("http://{}/connect/callback/api", world.gateway.admin));
    world.upstream.assert_untouched();

    assert_eq!(user.get(&answer(&page, "code=the-code")).taken(), RETURN_URL);
    let echoed = team_pings(&world).ok().body;
    assert_eq!(world.upstream.last().header("authorization"), Some("Bearer access-token-1"));
    assert_eq!(echoed, "Bearer **************");
    let [sent] = &token_requests(&world.upstream)[..] else { panic!("the first token is used as it is") };
    assert_eq!(BASE64URL.encode(Sha256::digest(&sent["code_verifier"])), asked["code_challenge"]);
    assert_eq!([&sent["code"], &sent["client_secret"]], ["the-code", CLIENT_SECRET]);

    let grant = team_grant(&world);
    assert_eq!([&grant["readiness"], &grant["scopes"]["held"]], [&json!("connected"), &json!(["tickets:read"])]);
    let stored = api(&world, &format!("GET /api/credentials/{}", grant["credential"].as_str().unwrap()), Value::Null);
    assert_eq!([&stored["source"], &stored["actor"]], ["oauth", "user_17"]);
    assert_eq!(stored["fields"], json!(["client_id", "refresh_token", "first_token"]));
    world.assert_never_kept("-token-1");
    let kept = world.dir.read("serve.log") + &world.dir.read_all("state");
    assert!([CLIENT_SECRET, &sent["code_verifier"], &asked["state"]].iter().all(|secret| !kept.contains(secret)));
}

#[test]
fn a_state_works_once_and_only_in_the_browser_that_began() {
    let world = with_team(with_provider(3600));
    let (mut user, mut other, link) = (Client::stranger(&world), Client::stranger(&world), link(&world, Value::Null));
    let back = answer(&begin(&mut user, &link, "api"), "code=the-code");
    other.get(&back).problem(400, "began in another browser");
    begin(&mut other, &link, "api");
    other.get(&back).problem(400, "began in another browser");
    user.get(&back.replace("state=", "state=x")).problem(400, "has expired");
    world.upstream.assert_untouched();

    let mut statuses = race(4, |_| user.get(&back).status);
    statuses.sort();
    assert_eq!((statuses, token_requests(&world.upstream).len()), (vec![303, 400, 400, 400], 1));
}

#[test]
fn a_state_expires() {
    let world = with_team(with_provider(3600));
    let mut user = Client::stranger(&world);
    let back = answer(&begin(&mut user, &link(&world, Value::Null), "api"), "code=the-code");
    let database = rusqlite::Connection::open(world.dir.path("state/keyhatch.db")).unwrap();
    database.execute("UPDATE oauth_states SET expires = expires - 15 * 60 * 1000", []).unwrap();
    user.get(&back).problem(400, "has expired");
    world.upstream.assert_untouched();
}

#[test]
fn erasing_an_actor_leaves_no_sign_in_and_no_token() {
    let world = with_provider(3600).start();
    put_team(&world, "user_4");
    connect_team(&world).taken();
    begin(&mut Client::stranger(&world), &link(&world, Value::Null), "api");
    let database = rusqlite::Connection::open(world.dir.path("state/keyhatch.db")).unwrap();
    let count = |rows| database.query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0)).unwrap();
    let counts = || -> [i64; 2] { ["oauth_states", "keys WHERE name LIKE 'credential/%'"].map(count) };
    assert_eq!(counts(), [1, 1]);
    api(&world, "DELETE /api/actors/user_4", Value::Null);
    assert_eq!(counts(), [0, 0]);
}

#[test]
fn a_sign_in_ends_with_its_link_session_grant_or_connector() {
    let mut world = with_team(with_provider(3600));
    let start = |browser: &mut Client, query: &str| answer(&begin(browser, query, "api"), "code=the-code");
    let (mut user, mut admin) = (Client::stranger(&world), Client::admin(&world));

    let (by_link, by_admin) = (start(&mut user, &link(&world, Value::Null)), start(&mut admin, "workspace=team"));
    put_team(&world, "user_4");
    user.get(&by_link).problem(403, "has expired or is not valid");
    admin.get(&by_admin).problem(404, "There is no grant");

    let back = start(&mut user, &link(&world, Value::Null));
    api(&world, "DELETE /api/workspaces/team/links", Value::Null);
    user.get(&back).problem(403, "has expired or is not valid");

    let back = start(&mut admin, "workspace=team");
    admin.post("/logout", &[]).taken();
    admin.cookie += &format!("; {}", Client::admin(&world).cookie);
    admin.get(&back).problem(401, "Your session has ended");

    let back = start(&mut user, &link(&world, Value::Null));
    api(&world, "DELETE /api/workspaces/team/grants/api", Value::Null);
    assert_eq!(user.get(&back).status, 404);

    put_team(&world, "user_4");
    let back = start(&mut user, &link(&world, Value::Null));
    user.get(&back.replace("/callback/api", "/callback/github")).problem(422, "from another provider");

    let back = start(&mut user, &link(&world, Value::Null));
    world.connector["hosts"] = json!(["api.test", "files.test"]);
    world.reload();
    user.get(&back).problem(424, "cannot be connected just now");

    world.upstream.assert_untouched();
    assert_eq!(team_grant(&world)["readiness"], "granted");
}

#[test]
fn the_redirect_chooses_neither_the_grant_nor_where_to_go() {
    let world = with_team(with_provider(3600));
    let grant = |id| json!({"connector": "api", "id": id, "credential": null, "tools": ["ping"]});
    api(&world, "PUT /api/workspaces/team/grants/second", grant("second"));
    api(&world, "PUT /api/workspaces/other", json!({"connectors": [grant("api")]}));
    for url in ["javascript:alert(1)", "/settings", &format!("https://app.example/{}", "a".repeat(2048))] {
        let minted = world.gateway.api("POST /api/workspaces/team/connect-link", json!({"return_url": url}));
        minted.refused(422, "invalid_args");
    }
    let (mut user, link) = (Client::stranger(&world), link(&world, json!({"return_url": RETURN_URL})));
    let altered = link.replace(&BASE64URL.encode(RETURN_URL), &BASE64URL.encode("https://else.example/"));
    user.get(&format!("/connect?{altered}")).problem(403, "is not valid");
    assert_contains(&user.page(&format!("/connect?{link}")), &format!("href=\"{RETURN_URL}\""));

    let extra = "workspace=other&return_url=https://else.example/";
    let pages = ["api", "second"].map(|id| begin(&mut user, &format!("{link}&{extra}"), id));
    let back = user.get(&answer(&pages[0], &format!("code=one&grant=second&{extra}"))).taken();
    assert_eq!(back, format!("/connect?{link}&done=signed_in"), "another grant is still to connect");
    assert_eq!(team_grant(&world)["readiness"], "connected");
    assert_eq!(user.get(&answer(&pages[1], &format!("code=two&{extra}"))).taken(), RETURN_URL);
    assert_eq!(api(&world, "GET /api/workspaces/other", Value::Null)["readiness"], "granted");
}

#[test]
fn a_failed_sign_in_keeps_the_account_and_a_new_one_replaces_it() {
    let world = with_team(with_provider(3600));
    let mut admin = Client::admin(&world);
    let mut sign_in = |extra: &str| {
        let page = begin(&mut admin, "workspace=team&from=grant", "api");
        admin.get(&answer(&page, extra))
    };
    assert_eq!(sign_in("code=one").taken(), "/workspaces/team/grants/api/connect?done=signed_in");
    sign_in("code=two").taken();
    sign_in("error=access_denied").problem(422, "Access was not allowed");
    sign_in("error=invalid_scope&error_description=call+us").problem(424, "gave no consent: invalid_scope");
    world.upstream.respond(|_| Reply::json(200, json!({"error": "bad", "error_description": CLIENT_SECRET})));
    let failed = sign_in("code=three");
    assert!(failed.status == 424 && !failed.body.contains(CLIENT_SECRET), "{}", failed.words());
    world.upstream.respond(|seen| match seen.target.as_str() {
        "/token" => Reply::json(200, json!({"access_token": "useless", "refresh_token": "useless-too"})),
        target => Reply::new(if target == "/me" { 401 } else { 200 }, ""),
    });
    sign_in("code=four").problem(422, "The credential was refused");

    team_pings(&world).ok();
    assert_eq!(world.upstream.last().header("authorization"), Some("Bearer access-token-2"));
    let stored = api(&world, "GET /api/credentials", Value::Null)["items"].as_array().unwrap().len();
    let database = rusqlite::Connection::open(world.dir.path("state/keyhatch.db")).unwrap();
    let tokens = database.query_row("SELECT count(*) FROM keys WHERE name LIKE 'credential/%'", [], |row| row.get(0));
    assert_eq!((stored, tokens.unwrap()), (2, 1i64), "the file's credential, and the second sign-in's with its token");
}

#[test]
fn an_end_user_is_never_asked_for_a_client_secret_or_a_refresh_token() {
    let mut setup = with_provider(3600);
    let consent = json!({"authorize_url": "https://other.test/authorize"});
    setup.connector["auth"] = json!({"type": "oauth2", "token_url": "https://other.test/token", "consent": consent});
    (setup.config["credentials"], setup.config["workspaces"]) = (json!({}), json!({}));
    let mut world = with_team(setup);
    let (user, link) = (Client::stranger(&world), link(&world, Value::Null));
    let page = user.page(&format!("/connect?{link}"));
    assert!(page.contains("/connect/oauth") && !page.contains("field."), "{page}");
    let form = [("grant", "api"), ("field.client_id", "theirs"), ("field.refresh_token", "typed")];
    user.post(&format!("/connect/key?{link}"), &form).problem(422, "not connected with a key");
    assert_contains(&Client::admin(&world).page("/connect?workspace=team"), "field.refresh_token");

    world.config["oauth_clients"] = json!({});
    world.reload();
    let page = user.page(&format!("/connect?{link}"));
    assert!(page.contains("not set up for this service") && !page.contains("<form"), "{page}");
    world.upstream.assert_untouched();
}

#[test]
fn the_command_line_takes_only_its_own_redirect() {
    let setup = with_provider(3600);
    let said = connect_by_cli(setup.save(), &["api", "--tools", "get_ticket"], |page| {
        let asked = query_of(page);
        assert!(asked["redirect_uri"].starts_with("http://127.0.0.1:") && asked["scope"] == "tickets:read", "{page}");
        assert_eq!(answer_cli(&page.replace("state=", "state=x"), "code=forged").status, 400);
        assert_eq!(answer_cli(&page.replace("callback%2Fapi", "callback%2Fother"), "code=mixed-up").status, 404);
        answer_cli(page, "code=the-code").ok();
    });
    assert_contains(&said.unwrap(), "api_oauth: signed in\n");
    let codes: Vec<_> = token_requests(&setup.upstream).iter().map(|sent| sent["code"].clone()).collect();
    assert_eq!(codes, ["the-code"]);
    for (args, error) in [
        (&["api", "--as", "key"][..], "is taken"),
        (&["api", "--device"], "has no sign-in by device code"),
        (&["api", "--tools", "get_tickets"], "Did you mean `get_ticket`"),
        (&["http"], "declares no OAuth sign-in"),
    ] {
        assert_contains(&connect_by_cli(&setup.dir, args, |_| panic!("{args:?}")).unwrap_err(), error);
    }
}
