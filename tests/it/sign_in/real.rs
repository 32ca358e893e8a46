//! Against `oidc-provider`, a certified server, and the MCP project's conformance scenarios.

use super::*;
use crate::replicas::use_database;

/// Starts `oidc_provider.mjs`, with the connector's API and an MCP server beside it, and returns its origin.
fn start_provider(setup: &mut Setup, token_seconds: &str) -> (Process, String) {
    let mut node = setup.dir.command("node", &[]);
    node.arg(repository().join("tests/it/scripts/oidc_provider.mjs")).arg(tool("node/node_modules"));
    let process = setup.dir.spawn(node.args([CLIENT_SECRET, token_seconds]), "provider.log");
    let authority = eventually("the provider", || {
        Some(setup.dir.read("provider.log").split_once("listening at http://")?.1.split_once('\n')?.0.to_string())
    });
    let origin = format!("http://{authority}");
    setup.move_to("http", &authority);
    setup.connector["auth"]["verify"]["url"] = format!("{origin}/ping").into();
    setup.connector["auth"]["consent"] = json!({
        "authorize_url": format!("{origin}/auth"), "token_url": format!("{origin}/token"),
        "device_url": format!("{origin}/device/auth"), "scopes": ["openid", "offline_access"],
        "params": {"prompt": "consent"},
    });
    (setup.config["credentials"], setup.config["workspaces"]) = (json!({}), json!({}));
    setup.config["egress"]["allow_private"] = json!(["localhost"]);
    setup.config["egress"]["connect_to"] = json!({&authority: authority.replace("localhost", "127.0.0.1")});
    (process, origin)
}

/// Follows the provider's redirects and submits its forms, until it sends the browser elsewhere or has no more.
fn consent_at(origin: &str, page: &str) -> String {
    let (mut url, mut form, mut cookies) = (url::Url::parse(page).unwrap(), None::<Vec<[String; 2]>>, Params::new());
    while url.as_str().starts_with(origin) {
        let cookie = cookies.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ");
        let address = url.as_str().replacen("localhost", "127.0.0.1", 1);
        let response = TestResponse::from(match form.take() {
            Some(fields) => {
                let fields = fields.into_iter().map(|[name, value]| (name, value));
                http().post(address).header("cookie", cookie).send_form(fields).unwrap()
            }
            None => http().get(address).header("cookie", cookie).call().unwrap(),
        });
        assert!(response.status < 400, "{url}: {response:?}");
        for line in response.headers.get_all("set-cookie") {
            let (name, value) = line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            cookies.insert(name.into(), value.into());
        }
        url = match (response.header("location"), response.body.split_once("<form")) {
            (Some(location), _) => url.join(location).unwrap(),
            (None, Some((_, html))) => {
                let hidden = html.split("<input type=\"hidden\"").skip(1);
                let field = |input: &str| ["name=\"", "value=\""].map(|start| between(input, start, "\""));
                form = Some(hidden.map(field).collect());
                url.join(&between(html, "action=\"", "\"")).unwrap()
            }
            (None, None) => break,
        };
    }
    url.into()
}

fn consent_for_cli(origin: &str, page: &str) {
    TestResponse::from(http().get(consent_at(origin, page)).call().unwrap()).ok();
}

#[test]
#[ignore = "needs Chromium and Node"]
fn a_customer_declines_then_consents_in_chromium_and_is_back_at_the_host() {
    let mut setup = with_provider(0);
    let (_provider, origin) = start_provider(&mut setup, "3600");
    let world = with_team(setup);
    let scene = json!({
        "console": format!("http://{}", world.gateway.admin), "provider": origin, "connect": world.upstream.address,
        "adminToken": ADMIN_TOKEN, "secrets": [CLIENT_SECRET], "modules": tool("node/node_modules"),
        "screenshots": std::env::var("SCREENSHOTS").ok(),
    });
    let mut node = world.dir.command("node", &[]);
    Output::of(node.arg(repository().join("tests/it/console/browser/sign_in.mjs")), &scene.to_string()).ok();
    let seen = team_pings(&world).ok().json();
    assert_eq!(seen, json!({"account": "ada", "scope": "offline_access openid tickets:read"}));
}

#[test]
#[ignore = "needs Node"]
fn runs_that_start_together_never_use_a_refresh_token_twice() {
    let mut setup = with_provider(0);
    let (_provider, origin) = start_provider(&mut setup, "4");
    connect_by_cli(setup.save(), &["api"], |page| consent_for_cli(&origin, page)).unwrap();
    // The provider revokes the whole grant if a refresh token comes again. The guests wait for each other, so that all
    // find the token expired at once.
    let script = "touch ready.$0; until [ $(ls ready.* | wc -l) = 3 ]; do sleep 0.1; done
                  for round in 1 2; do sleep 4; nh call api ping || exit; done";
    let run =
        |number: usize| setup.dir.keyhatch(&["run", "--with", "api", "--", "sh", "-c", script, &number.to_string()]);
    for ran in race(3, run) {
        assert_contains(&ran.ok().stdout, "tickets:write");
    }
    assert!(setup.dir.read("provider.log").matches("granted refresh_token").count() >= 2);
}

#[test]
#[ignore = "needs Node"]
fn a_device_code_signs_in() {
    let mut setup = with_provider(0);
    let (_provider, origin) = start_provider(&mut setup, "3600");
    let said = connect_by_cli(setup.save(), &["api", "--device"], |page| {
        let code = between(&setup.dir.read("connect.log"), "enter the code ", "\n");
        consent_at(&origin, &format!("{page}?user_code={code}"));
    });
    assert_contains(&said.unwrap(), "api_oauth: signed in\n");
}

#[test]
#[ignore = "needs Node"]
fn an_mcp_server_needs_only_its_url() {
    let mut setup = Setup::new();
    let (_provider, origin) = start_provider(&mut setup, "2");
    setup.save().keyhatch(&["connector", "add", "wiki", "--mcp", &format!("{origin}/mcp")]).ok();
    let call =
        || setup.dir.keyhatch(&["run", "--with", "wiki", "--autonomous", "wiki", "--", "nh", "call", "wiki", "me"]);
    assert_contains(&call().stderr, "keyhatch connect wiki");
    connect_by_cli(&setup.dir, &["wiki"], |page| consent_for_cli(&origin, page)).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_contains(&call().ok().stdout, "ada may wiki");
    assert_contains(&setup.dir.read("provider.log"), "granted refresh_token");
}

#[test]
#[ignore = "needs Node and PostgreSQL"]
fn any_replica_takes_the_redirect_and_only_one_does() {
    let (mut setup, database) = (with_provider(0), Postgres::start());
    let (_provider, origin) = start_provider(&mut setup, "3600");
    use_database(&mut setup, &database);
    let mut world = with_team(setup);
    let (first, mut user) = (world.gateway.admin.clone(), Client::stranger(&world));
    let back = consent_at(&origin, &begin(&mut user, &link(&world, Value::Null), "api"));
    world.config["state_dir"] = "second".into();
    world.dir.write("second.yaml", world.config.to_string());
    let process = world.dir.spawn(&mut world.dir.keyhatch_command(&["serve", "--config", "second.yaml"]), "second.log");
    let second = Gateway::once_listening(&world.dir, process, "second.log");

    let path = back.split_once(&first).unwrap().1;
    user.address = second.admin.clone();
    user.get(path).taken();
    user.address = first;
    user.get(path).problem(400, "was used already");
    let seen = eventually("the first replica to sync", || Some(team_pings(&world)).filter(|seen| seen.status == 200));
    assert_eq!(seen.json()["account"], "ada");
}

/// Both use the client credentials grant, an optional extension that discovery does not support.
const UNSUPPORTED: [&str; 2] = ["auth/client-credentials-basic", "auth/client-credentials-jwt"];

#[test]
#[ignore = "needs Node, Python and util-linux"]
fn the_client_authorization_scenarios_of_the_mcp_conformance_suite_pass() {
    let (setup, suite) = (Setup::new(), tool("node/node_modules/@modelcontextprotocol/conformance/dist/index.js"));
    let listed = Output::of(setup.dir.command("node", &[]).arg(&suite).args(["list", "--client"]), "").ok().stdout;
    let names = listed.split_whitespace().filter(|name| name.starts_with("auth/") && !UNSUPPORTED.contains(name));
    let names: Vec<_> = names.collect();
    assert_eq!(names.len(), 17, "docs/connectors/mcp-servers.md gives this count");
    race(3, |first| {
        for name in names.iter().skip(first).step_by(3) {
            // The suite's servers listen on every address, so they get a network of their own.
            let mut command = setup.dir.command("unshare", &["--map-root-user", "--net"]);
            command.arg(tool("venv/bin/python")).arg(repository().join("tests/it/scripts/mcp_conformance.py"));
            command.arg(name).arg(&suite).env("KEYHATCH", env!("CARGO_BIN_EXE_keyhatch")).env("KEYHATCH_LOG", "warn");
            let ran = Output::of(command.env("STUBS", setup.dir.path("stubs")), "").ok();
            assert_contains(&ran.stderr, "0 failed, 0 warnings");
        }
    });
}
