//! Connecting by form and through Nango, and the link that lets a host's user do so.

use super::*;
use crate::accounts::sheets::READ_SCOPE;
use crate::accounts::with_sheets_at_nango;

const TYPED: &str = "a-key-that-the-user-typed";

/// The query of a new link to `workspace`.
pub(super) fn link(world: &World, workspace: &str, body: Value) -> String {
    let minted = api(world, &format!("POST /api/workspaces/{workspace}/connect-link"), body);
    minted["url"].as_str().unwrap().split_once("/connect?").unwrap().1.into()
}

pub(super) fn credentials(world: &World) -> usize {
    api(world, "GET /api/credentials", Value::Null)["items"].as_array().unwrap().len()
}

#[test]
fn a_key_is_verified_on_saving_and_never_shown_again() {
    let mut world = with_team(Setup::new(), json!(["ping"]));
    let client = Client::admin(&world);
    let save = |key| client.post("/connect/key?workspace=team&from=grant", &[("grant", "api"), ("field.token", key)]);
    world.upstream.respond(|seen| Reply::new(401, seen.header("authorization").unwrap().to_string()));
    let refused = save(TYPED);
    refused.problem(422, "The credential was refused");
    assert_eq!((credentials(&world), &team_grant(&world)["credential"]), (1, &json!("key")));

    world.upstream.respond(|_| Reply::new(200, ""));
    save("an-earlier-key").taken();
    let page = client.page(&save(TYPED).taken());
    assert_contains(&page, "The provider accepted the credential.");
    assert!(!page.contains(TYPED) && !refused.body.contains(TYPED));
    assert_eq!(credentials(&world), 2, "the file's, and the last that was typed");
    team_calls(&world, "ping", json!({})).ok();
    assert_eq!(world.upstream.last().header("authorization"), Some(&*format!("Bearer {TYPED}")));
    world.ping().ok();
    assert_eq!(world.upstream.last().header("authorization"), Some(&*format!("Bearer {SECRET}")));
    world.assert_never_kept(TYPED);
}

#[test]
fn scopes_are_compared_and_revoking_leaves_the_connection_at_nango() {
    let (setup, nango, _sheets) = with_sheets_at_nango();
    let world = setup.start();
    let connection =
        nango.add_connection("sheets-read", FakeNango::oauth2("an-access-token", &format!("{READ_SCOPE} email")));
    api(
        &world,
        "PUT /api/credentials/sheet",
        json!({"connector": "spreadsheet", "nango": {"connection": connection, "integration": "sheets-read"}}),
    );
    api(
        &world,
        "PUT /api/workspaces/team",
        json!({"connectors": [{"connector": "spreadsheet", "credential": "sheet", "tools": ["append_row"]}]}),
    );
    let client = Client::admin(&world);
    let words = client.get("/workspaces/team/grants/spreadsheet/connect").ok().words();
    assert_contains(
        &words,
        "Needed https://www.googleapis.com/auth/spreadsheets Missing https://www.googleapis.com/auth/spreadsheets Calls",
    );
    assert_contains(&words, "Excess email");
    assert_contains(&words, "A connection stays at Nango");

    client.change(&world, "/workspaces/team/grants/spreadsheet/revoke", &[]).taken();
    assert_eq!(api(&world, "GET /api/workspaces/team", Value::Null)["connectors"], json!([]));
    assert!(nango.upstream.requests().iter().all(|seen| seen.method == "GET"));
}

#[test]
fn only_a_web_address_from_nango_is_opened_and_a_links_holder_hears_no_more_than_that_it_failed() {
    let (setup, nango, _sheets) = with_sheets_at_nango();
    let world = setup.start();
    api(
        &world,
        "PUT /api/workspaces/team",
        json!({"connectors": [{"connector": "spreadsheet", "tools": ["list_rows"]}]}),
    );
    let (admin, user, link) = (Client::admin(&world), Client::stranger(&world), link(&world, "team", Value::Null));
    let start =
        |client: &Client, query: &str| client.post(&format!("/connect/session?{query}"), &[("grant", "spreadsheet")]);
    let started = start(&user, &link).ok().body;
    assert!(started.contains("href=\"https://connect.test/?session_token=") && !started.contains(FakeNango::KEY));

    let session = json!({"token": "t", "connect_link": "javascript:alert(1)", "expires_at": "2099-01-01T00:00:00Z"});
    nango.upstream.respond(move |_| Reply::json(201, json!({"data": session})));
    start(&admin, "workspace=team").problem(424, "no web address");
    nango.upstream.respond(|_| Reply::json(401, json!({"error": {"code": "unknown_account"}})));
    start(&admin, "workspace=team").problem(424, "Nango");
    let failed = start(&user, &link);
    assert!(failed.status == 424 && !failed.body.to_lowercase().contains("nango"), "{}", failed.words());
}

#[test]
fn a_link_opens_one_workspaces_connections_and_nothing_else() {
    let world = with_team(Setup::new(), json!(["ping"]));
    let other = json!({"actor": "user_4", "goal": "A private plan.", "connectors": [{"connector": "api", "id": "theirs", "tools": ["ping"]}]});
    api(&world, "PUT /api/workspaces/other", other);
    api(&world, "PUT /api/credentials/private-name", json!({"connector": "api", "fields": {"token": "t"}}));
    api(
        &world,
        "PUT /api/workspaces/team/grants/api",
        json!({"connector": "api", "credential": "private-name", "tools": ["ping"]}),
    );
    api(&world, "DELETE /api/credentials/private-name", Value::Null);
    let (user, link) = (Client::stranger(&world), link(&world, "team", Value::Null));

    let page = user.page(&format!("/connect?workspace=other&{link}"));
    assert!(page.contains("tile-api") && page.contains("does not work"));
    assert!(["theirs", "private", "/workspaces", "<nav"].iter().all(|text| !page.contains(text)), "{page}");
    for path in ["/workspaces/team", "/approvals", "/activity", "/authority.csv", "/pulse"] {
        assert!(user.get(&format!("{path}?{link}")).taken().starts_with("/login"));
    }
    assert_eq!(user.post(&format!("/workspaces/team/link?{link}"), &[]).status, 401);
    let bearer = format!("Bearer {}", link.strip_prefix("link=").unwrap());
    world
        .gateway
        .api_with("GET /api/workspaces/team", &[("authorization", &bearer)], Value::Null)
        .refused(401, "token_invalid");

    let save = |form: &[(&str, &str)]| {
        user.post(
            &format!("/connect/key?workspace=other&from=grant&{link}"),
            &[form, &[("field.token", TYPED)]].concat(),
        )
    };
    let checks = world.upstream.requests().len();
    assert_eq!([save(&[("grant", "theirs")]).status, save(&[("grant", "new"), ("connector", "api")]).status], [404; 2]);
    assert_eq!(world.upstream.requests().len(), checks);
    assert_eq!(save(&[("grant", "api"), ("tool", "create_ticket")]).taken(), format!("/connect?{link}&done=verified"));
    assert_eq!(
        [&team_grant(&world)["readiness"], &team_grant(&world)["tools"]],
        [&json!("connected"), &json!(["ping"])]
    );
    assert_eq!(api(&world, "GET /api/workspaces/other", Value::Null)["readiness"], "granted");
    let change = api(&world, "GET /api/changes", Value::Null)["items"].as_array().unwrap().last().unwrap().clone();
    assert_eq!((&change["by"], &change["via"]), (&json!("user_17"), &json!("link")));

    // Its holder cannot use the gateway to try keys at a provider.
    assert_eq!([(); 8].map(|()| save(&[("grant", "api")]).status), [303, 303, 303, 303, 303, 303, 303, 429]);
    assert_eq!(world.upstream.requests().len(), checks + 8);
}

#[test]
fn a_link_expires_cannot_be_altered_and_dies_with_its_actor() {
    let mut world = with_team(Setup::new(), json!(["ping"]));
    api(&world, "PUT /api/workspaces/teem", json!({"actor": "user_17"}));
    let (lasting, brief) = (link(&world, "team", Value::Null), link(&world, "team", json!({"ttl": "1ms"})));
    world.gateway.stop();
    assert!(!world.dir.read("serve.log").contains(&lasting[5..]));
    world.restart();
    let user = Client::stranger(&world);
    let assert_dead = |link: &str| {
        user.get(&format!("/connect?{link}")).problem(403, "has expired or is not valid");
        assert_eq!(user.post(&format!("/connect/key?{link}"), &[("grant", "api"), ("field.token", TYPED)]).status, 403);
    };
    user.page(&format!("/connect?{lasting}"));
    let altered = [
        lasting.replace("=dGVhbQ.", "=dGVlbQ."),
        lasting.replacen(".1", ".2", 1),
        format!("{lasting}A"),
        "link=".into(),
    ];
    altered.iter().chain([&brief]).for_each(|link| assert_dead(link));
    api(
        &world,
        "PUT /api/workspaces/team",
        json!({"actor": "user_4", "connectors": [{"connector": "api", "tools": ["ping"]}]}),
    );
    assert_dead(&lasting);
    world.upstream.assert_untouched();

    world.gateway.api("POST /api/workspaces/team/connect-link", json!({"ttl": "25h"})).refused(422, "invalid_args");
    world.gateway.api("POST /api/workspaces/acme/connect-link", Value::Null).refused(409, "read_only");
}

#[test]
fn a_key_for_the_http_connector_goes_only_to_the_grants_hosts() {
    let world = with_team(Setup::new(), json!([]));
    let (client, path) = (Client::admin(&world), "/workspaces/team/grants/http");
    client.change(&world, path, &[("connector", "http"), ("tool", "get")]).problem(422, "declares no hosts");
    client.change(&world, path, &[("connector", "http"), ("tool", "get"), ("hosts", "files.test\r\n")]).taken();
    client.post("/connect/key?workspace=team", &[("grant", "http"), ("field.token", TYPED)]).taken();
    client.change(&world, path, &[("tool", "get"), ("hosts", "files.test, other.test")]).taken();
    let get = |url| world.gateway.call(&World::token(json!({"ws": "team"})), "http", "get", json!({"url": url}));
    get("https://other.test/").refused(403, "host_not_allowed");
    world.upstream.assert_untouched();
    get("https://files.test/").ok();
    assert_eq!(world.upstream.last().header("authorization"), Some(&*format!("Bearer {TYPED}")));
}
