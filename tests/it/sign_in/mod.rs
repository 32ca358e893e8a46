//! OAuth sign-in, in a browser and from the command line.

mod bindings;
mod clients;
mod customer_story;
mod discovery;
mod meanwhile;
mod providers;
mod real;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::console::client::{Client, between};
use crate::support::*;

const CLIENT_SECRET: &str = "the-operators-client-secret";

type Params = HashMap<String, String>;

/// The default setup, whose connector signs in at `other.test`. Its access tokens last for `seconds`.
fn with_provider(seconds: u64) -> Setup {
    let mut setup = Setup::new();
    setup.connector["auth"]["consent"] = json!({
        "authorize_url": "https://other.test/authorize", "token_url": "https://other.test/token", "client_auth": "body",
    });
    setup.connector["tools"][0]["scopes"] = json!(["tickets:read"]);
    setup.connector["tools"][1]["scopes"] = json!(["tickets:write"]);
    setup.dir.write("client-secret", CLIENT_SECRET);
    setup.config["oauth_clients"] = json!({"api": {"client_id": "ours", "client_secret": {"file": "client-secret"}}});
    let issued = AtomicUsize::new(0);
    setup.upstream.respond(move |seen| {
        if seen.target != "/token" {
            return Reply::new(200, seen.header("authorization").unwrap_or_default().to_string());
        }
        let number = issued.fetch_add(1, Ordering::Relaxed) + 1;
        let (access, refresh) = (format!("access-token-{number}"), format!("refresh-token-{number}"));
        let tokens =
            json!({"token_type": "Bearer", "access_token": access, "refresh_token": refresh, "expires_in": seconds});
        Reply::json(200, tokens)
    });
    setup
}

/// Starts the gateway with a stored workspace `team`, which has yet to connect.
fn with_team(setup: Setup) -> World {
    let world = setup.start();
    put_team(&world, "user_17");
    world
}

fn put_team(world: &World, actor: &str) {
    let grant = json!({"connector": "api", "credential": null, "tools": ["get_ticket", "ping"]});
    api(world, "PUT /api/workspaces/team", json!({"actor": actor, "connectors": [grant]}));
}

#[track_caller]
fn api(world: &World, line: &str, body: Value) -> Value {
    world.gateway.api(line, body).ok().body.parse().unwrap_or_default()
}

fn team_grant(world: &World) -> Value {
    api(world, "GET /api/workspaces/team/grants/api", Value::Null)
}

fn team_pings(world: &World) -> TestResponse {
    world.ping_with(&World::token(json!({"ws": "team"})))
}

/// The query of a new link to `team`.
fn link(world: &World, body: Value) -> String {
    let minted = api(world, "POST /api/workspaces/team/connect-link", body);
    minted["url"].as_str().unwrap().split_once("/connect?").unwrap().1.into()
}

fn params(encoded: &str) -> Params {
    url::form_urlencoded::parse(encoded.as_bytes()).into_owned().collect()
}

fn query_of(url: &str) -> Params {
    params(url.split_once('?').unwrap().1)
}

fn token_requests(upstream: &Upstream) -> Vec<Params> {
    upstream.requests().iter().filter(|seen| seen.target == "/token").map(|seen| params(seen.text())).collect()
}

/// Presses "Continue" for `grant`, and returns the URL of the consent page.
#[track_caller]
fn begin(browser: &mut Client, query: &str, grant: &str) -> String {
    let page = browser.post(&format!("/connect/oauth?{query}"), &[("grant", grant)]).ok();
    browser.cookie += &format!("; {}", page.header("set-cookie").unwrap().split(';').next().unwrap());
    between(&between(&page.body, "id=\"hosted\"", ">"), "href=\"", "\"").replace("&#38;", "&").replace("&amp;", "&")
}

/// The path and query with which a provider sends a browser back from `consent_page`.
fn answer(consent_page: &str, extra: &str) -> String {
    let asked = query_of(consent_page);
    let path = url::Url::parse(&asked["redirect_uri"]).unwrap().path().to_string();
    format!("{path}?state={}&{extra}", asked["state"])
}

/// Connects `team` through a new link.
fn connect_team(world: &World) -> TestResponse {
    let mut user = Client::stranger(world);
    let page = begin(&mut user, &link(world, Value::Null), "api");
    user.get(&answer(&page, "code=the-code"))
}

/// Runs `keyhatch connect`, and gives `consent` the URL that it prints, if it gets that far. Returns all its output.
fn connect_by_cli(dir: &TestDir, args: &[&str], consent: impl FnOnce(&str)) -> Result<String, String> {
    let mut command = dir.keyhatch_command(&[&["connect"], args].concat());
    let mut process = dir.spawn(command.env("KEYHATCH_LOG", "error"), "connect.log");
    let url = eventually("a URL", || {
        let (has_ended, log) = (process.0.try_wait().unwrap().is_some(), dir.read("connect.log"));
        let url = log.split_whitespace().find(|word| word.starts_with("http"));
        let url = url.filter(|_| log.starts_with("Open") && log.matches('\n').count() >= 2).map(String::from);
        (url.is_some() || has_ended).then_some(url)
    });
    if let Some(url) = url {
        consent(&url);
    }
    let status = eventually("`connect` to end", || process.0.try_wait().unwrap());
    if status.success() { Ok(dir.read("connect.log")) } else { Err(dir.read("connect.log")) }
}

/// Sends a browser back to `keyhatch connect` with `extra`.
fn answer_cli(consent_page: &str, extra: &str) -> TestResponse {
    let asked = query_of(consent_page);
    http().get(format!("{}?state={}&{extra}", asked["redirect_uri"], asked["state"])).call().unwrap().into()
}
