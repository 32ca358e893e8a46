//! A real Gitea.

use serde_json::Value;

use super::{Ca, Output, Process, TestDir, TestResponse, eventually, free_port, tool};

pub struct Gitea {
    _process: Process,
    pub port: u16,
    pub token: String,
    client: ureq::Agent,
}

impl Gitea {
    /// Serves `gitea.example` on a port of loopback. Its one user is `acme`.
    pub fn start(dir: &TestDir, ca: &Ca) -> Self {
        let (port, (certificate, key), home) =
            (free_port(), ca.issue(&["gitea.example", "127.0.0.1"]), dir.path("gitea"));
        dir.write("gitea/cert.pem", certificate);
        dir.write("gitea/key.pem", key);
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
        dir.write("gitea/custom/conf/app.ini", settings);
        let gitea = |args: &str| {
            let mut command = dir.command(tool("conda/bin/gitea"), &args.split(' ').collect::<Vec<_>>());
            command.env("GITEA_WORK_DIR", &home).env("USER", "test");
            command
        };
        Output::of(&mut gitea("migrate"), "").ok();
        let user = "admin user create --username acme --password throwaway-password --email acme@gitea.example --must-change-password=false";
        Output::of(&mut gitea(user), "").ok();
        let token =
            Output::of(&mut gitea("admin user generate-access-token --username acme --scopes all --raw"), "").ok();
        let process = dir.spawn(&mut gitea("web"), "gitea.log");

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

    /// A page that needs no account.
    pub fn page(&self, path: &str) -> String {
        TestResponse::from(self.client.get(format!("https://127.0.0.1:{}{path}", self.port)).call().unwrap()).body
    }

    /// Calls Gitea directly, not through the gateway.
    pub fn api(&self, method: &str, path: &str, body: Value) -> Value {
        let request =
            http::Request::builder().method(method).uri(format!("https://127.0.0.1:{}/api/v1{path}", self.port));
        let request =
            request.header("authorization", format!("token {}", self.token)).header("content-type", "application/json");
        TestResponse::from(self.client.run(request.body(body.to_string()).unwrap()).unwrap()).json()
    }
}
