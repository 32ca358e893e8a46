//! The main job, against a real server.

use serde_json::{Value, json};

use crate::support::*;

struct Gitea {
    _process: Process,
    port: u16,
    token: String,
    client: ureq::Agent,
}

impl Gitea {
    fn start(site: &Site, ca: &Ca) -> Self {
        let (port, (certificate, key), home) =
            (free_port(), ca.issue(&["gitea.example", "127.0.0.1"]), site.path("gitea"));
        site.write("gitea/cert.pem", certificate);
        site.write("gitea/key.pem", key);
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
            [server]
            PROTOCOL = https
            HTTP_ADDR = 127.0.0.1
            HTTP_PORT = {port}
            ROOT_URL = https://gitea.example/
            CERT_FILE = {home}/cert.pem
            KEY_FILE = {home}/key.pem
            DISABLE_SSH = true
            OFFLINE_MODE = true
            [database]
            DB_TYPE = sqlite3
            [security]
            INSTALL_LOCK = true
            [indexer]
            ISSUE_INDEXER_TYPE = db
            [cron.update_checker]
            ENABLED = false",
            home = home.display()
        );
        site.write("gitea/custom/conf/app.ini", settings);
        let gitea = |args: &str| {
            let mut command = site.command(tool("conda/bin/gitea"), &args.split(' ').collect::<Vec<_>>());
            command.env("GITEA_WORK_DIR", &home).env("USER", "test");
            command
        };
        Output::of(&mut gitea("migrate"), "").ok();
        let user = "admin user create --username acme --password throwaway-password --email acme@gitea.example --must-change-password=false";
        Output::of(&mut gitea(user), "").ok();
        let token =
            Output::of(&mut gitea("admin user generate-access-token --username acme --scopes all --raw"), "").ok();
        let process = site.spawn(&mut gitea("web"), "gitea.log");

        let root = ureq::tls::Certificate::from_pem(ca.pem().as_bytes()).unwrap();
        #[expect(deprecated)]
        let provider = rustls::crypto::ring::default_provider().into();
        let tls = ureq::tls::TlsConfig::builder()
            .root_certs([root].into())
            .unversioned_rustls_crypto_provider(provider)
            .build();
        let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).tls_config(tls).build().into();
        eventually("Gitea", || client.get(format!("https://127.0.0.1:{port}/api/healthz")).call().ok());
        Self { _process: process, port, token: token.stdout.lines().last().unwrap().into(), client }
    }

    /// Asks Gitea itself, past the gateway.
    fn api(&self, method: &str, path: &str, body: Value) -> Value {
        let request =
            http::Request::builder().method(method).uri(format!("https://127.0.0.1:{}/api/v1{path}", self.port));
        let request =
            request.header("authorization", format!("token {}", self.token)).header("content-type", "application/json");
        Answer::from(self.client.run(request.body(body.to_string()).unwrap()).unwrap()).json()
    }
}

#[test]
fn a_guest_opens_an_issue_on_gitea_with_a_credential_that_it_never_holds() {
    let mut setup = Setup::new();
    let gitea = Gitea::start(&setup.site, &setup.ca);
    for name in ["web", "payroll"] {
        gitea.api("POST", "/user/repos", json!({"name": name, "private": true}));
    }
    setup.site.write("gitea-token", format!("{}\n", gitea.token));
    setup.config["listen"]["guest"] = json!(format!("127.0.0.1:{}", free_port()));
    setup.config["connectors"] = json!([repository().join("config/examples/gitea.yaml")]);
    setup.config["credentials"]["key"] = json!({"connector": "gitea", "fields": {"token": {"file": "gitea-token"}}});
    setup.config["egress"]["allow_private"] = json!(["gitea.example"]);
    setup.config["egress"]["connect_to"] = json!({"gitea.example:443": format!("127.0.0.1:{}", gitea.port)});
    setup.grant()["connector"] = json!("gitea");
    setup.grant()["where"] = json!({"owner": "acme", "repo": "web"});
    let mut world = setup.start();
    assert_eq!(world.site.keyhatch(&["credential", "verify"]).ok().stdout, "key: ok\n");

    let env = world.site.keyhatch(&["guest", "env", "--workspace", "acme", "--command", "triage"]).ok().stdout;
    let guest = |tool: &str, args: Value| {
        let mut nh = world.site.command(built("nh"), &["call", "gitea", tool, &args.to_string()]);
        Output::of(nh.env_clear().envs(env.lines().map(|line| line.split_once('=').unwrap())), "")
    };
    let title = "Login fails for \"é\" & co";
    let created =
        guest("create_issue", json!({"owner": "acme", "repo": "web", "title": title, "body": "Line 1\nLine 2"})).ok();
    let read = guest("get_issue", json!({"owner": "acme", "repo": "web", "index": created.json()["number"]})).ok();
    let refused = guest("create_issue", json!({"owner": "acme", "repo": "payroll", "title": title}));
    assert_eq!((&read.json()["title"], refused.code), (&json!(title), 3));
    assert!(!format!("{env}{created:?}{read:?}{refused:?}").contains(&gitea.token));

    let issues = gitea.api("GET", "/repos/issues/search", json!({}));
    assert_eq!(issues.as_array().unwrap().len(), 1);
    assert_eq!(
        [&issues[0]["title"], &issues[0]["body"], &issues[0]["repository"]["name"]],
        [title, "Line 1\nLine 2", "web"]
    );

    let record = &world.records(3)[0];
    assert_eq!([&record["command"], &record["tool"], &record["outcome"]], ["triage", "create_issue", "ok"]);
    assert_eq!((&record["status"], &record["resource"]), (&json!(201), &json!({"owner": "acme", "repo": "web"})));
    let metrics = world.gateway.probe("/metrics").body;
    assert_holds(&metrics, r#"keyhatch_calls_total{connector="gitea",door="shim",outcome="ok",tool="create_issue"} 1"#);
    world.assert_never_kept(&gitea.token);
    world.site.keyhatch(&["audit", "verify"]).ok();
}
