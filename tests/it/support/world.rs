//! The default setup: a gateway, a connector `api` whose host is a local upstream, and a workspace `acme`.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64URL;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use super::{
    Ca, Dns, Gateway, Output, Process, Protocol, SIGNING_KEY, TestDir, TestResponse, Upstream, eventually, now,
};

pub const SECRET: &str = "s3cr3t/Key+with=odd~chars_0123456789";

/// Compiling these takes most of each start of a debug build, so the default setup replaces them with stubs.
const LARGE_BUILT_INS: [&str; 5] = ["anthropic", "github", "openai", "slack", "spreadsheet"];

/// The files and servers of a test, which it may change before it starts the gateway.
pub struct Setup {
    pub dir: TestDir,
    pub ca: Ca,
    pub dns: Dns,
    pub upstream: Upstream,
    pub config: Value,
    pub connector: Value,
}

pub struct World {
    pub gateway: Gateway,
    pub token: String,
    setup: Setup,
}

impl Setup {
    pub fn new() -> Self {
        Self::over(Protocol::Http1)
    }

    pub fn over(protocol: Protocol) -> Self {
        let (mut dir, ca, dns) = (TestDir::new(), Ca::new(), Dns::start());
        let upstream = Upstream::start(&ca, protocol);
        dir.write("ca.pem", ca.pem());
        // The machine's own roots are slow to load, and no test should depend on them.
        dir.write("system-roots.pem", Ca::named("System CA").pem());
        dir.env.insert("SSL_CERT_FILE".into(), dir.path("system-roots.pem").to_str().unwrap().into());
        dir.env.insert("API_KEY".into(), SECRET.into());
        dir.env.insert("KEYHATCH_LOG".into(), "trace".into());
        for id in LARGE_BUILT_INS {
            let tool = json!({"name": "stub", "method": "GET", "url": "https://stub.test/"});
            let stub =
                json!({"schema": 1, "id": id, "hosts": ["stub.test"], "auth": {"type": "none"}, "tools": [tool]});
            dir.write(&format!("stubs/{id}.json"), stub.to_string());
        }
        let mut connect_to = json!({});
        for host in ["api.test", "files.test", "other.test"] {
            connect_to[format!("{host}:443")] = upstream.address.to_string().into();
        }
        let config = json!({
            "listen": {"guest": "127.0.0.1:0", "admin": "127.0.0.1:0", "metrics": "127.0.0.1:0"},
            "state_dir": "state",
            "threads": 2,
            "approvals": {"wait": "0s"},
            "connectors": ["api.json", "stubs"],
            "credentials": {"key": {"connector": "api", "actor": "user_17", "fields": {"token": {"env": "API_KEY"}}}},
            "workspaces": {"acme": {
                "actor": "user_17",
                "connectors": [{"connector": "api", "credential": "key", "autonomous": true, "tools": "*"}],
            }},
            "egress": {
                "allow_private": ["api.test", "files.test", "other.test"],
                "connect_to": connect_to,
                "extra_roots": ["ca.pem"],
                "nameservers": [dns.address.to_string()],
            },
        });
        let connector = json!({
            "schema": 1,
            "id": "api",
            "description": "Tickets.",
            "hosts": ["api.test"],
            "auth": {"type": "bearer", "verify": {"url": "https://api.test/me"}},
            "tools": [
                {
                    "name": "get_ticket", "description": "Read a ticket.", "method": "GET",
                    "url": "https://api.test/projects/{project}/tickets/{id}",
                    "input": {"properties": {"project": {"type": "string"}, "id": {"type": "integer"}}, "required": ["project", "id"]},
                    "params": {"project": {"audit": true}},
                    "example": {"id": 7},
                },
                {
                    "name": "create_ticket", "description": "File a ticket.", "method": "POST",
                    "url": "https://api.test/projects/{project}/tickets",
                    "input": {"properties": {"project": {"type": "string"}, "title": {"type": "string"}}, "required": ["project", "title"]},
                    "params": {"project": {"audit": true}},
                },
                {"name": "ping", "method": "GET", "url": "https://api.test/ping"},
            ],
        });
        Self { dir, ca, dns, upstream, config, connector }
    }

    /// Loads the real built-in connectors in place of their stubs.
    pub fn with_built_ins(mut self) -> Self {
        self.config["connectors"].as_array_mut().unwrap().retain(|path| path != "stubs");
        self
    }

    /// The grant of `api` in `acme`.
    pub fn grant(&mut self) -> &mut Value {
        &mut self.config["workspaces"]["acme"]["connectors"][0]
    }

    pub fn add_tool(&mut self, tool: Value) {
        self.connector["tools"].as_array_mut().unwrap().push(tool);
    }

    /// Moves the connector to another origin, which must then be found through DNS or the hosts file.
    pub fn move_to(&mut self, scheme: &str, authority: &str) {
        self.connector =
            self.connector.to_string().replace("https://api.test", &format!("{scheme}://{authority}")).parse().unwrap();
        self.connector["hosts"] = json!([authority]);
    }

    /// Makes the upstream answer for these hosts, and for no other.
    pub fn stand_in_for(&mut self, hosts: &[&str]) {
        self.upstream = Upstream::start_as(&self.ca, Protocol::Http2, hosts);
        let address = self.upstream.address.to_string();
        self.config["egress"]["connect_to"] =
            hosts.iter().map(|host| (format!("{host}:443"), address.as_str())).collect();
        self.config["egress"]["allow_private"] = json!(hosts);
    }

    pub fn save(&self) -> &TestDir {
        self.dir.write("api.json", format!("{:#}", self.connector));
        self.dir.write("keyhatch.yaml", format!("{:#}", self.config));
        &self.dir
    }

    /// `spawn` starts a gateway whose log is `serve.log`.
    pub fn start_by(self, spawn: impl FnOnce(&TestDir) -> Process) -> World {
        let gateway = Gateway::once_listening(&self.dir, spawn(self.save()), "serve.log");
        World { gateway, token: World::token(json!({})), setup: self }
    }

    pub fn start(self) -> World {
        World { gateway: Gateway::start(self.save()), token: World::token(json!({})), setup: self }
    }
}

impl World {
    /// A token for the command `cmd_1` in `acme`, with `claims` overriding the defaults. A `null` removes one.
    pub fn token(claims: Value) -> String {
        Self::sign(json!({"alg": "HS256"}), claims, SIGNING_KEY)
    }

    pub fn sign(header: Value, claims: Value, key: &str) -> String {
        let mut all = json!({"ws": "acme", "cmd": "cmd_1", "exp": now() + 900}).as_object().unwrap().clone();
        all.extend(claims.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        let signed =
            format!("{}.{}", BASE64URL.encode(header.to_string()), BASE64URL.encode(Value::from(all).to_string()));
        let tag = Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(&signed).finalize();
        format!("{signed}.{}", BASE64URL.encode(tag.into_bytes()))
    }

    pub fn call(&self, tool: &str, args: Value) -> TestResponse {
        self.gateway.call(&self.token, "api", tool, args)
    }

    pub fn ping(&self) -> TestResponse {
        self.ping_with(&self.token)
    }

    pub fn ping_with(&self, token: &str) -> TestResponse {
        self.gateway.call(token, "api", "ping", json!({}))
    }

    pub fn write(&self) -> TestResponse {
        self.call("create_ticket", json!({"project": "web", "title": "Broken link"}))
    }

    /// `nh` as a guest runs it: with two variables, and nothing else.
    pub fn nh_command(&self, args: &[&str]) -> std::process::Command {
        let mut command = self.dir.command(env!("CARGO_BIN_EXE_nh"), args);
        command.env_clear().env("NH_API_URL", self.gateway.url()).env("NH_CALL_TOKEN", &self.token);
        command
    }

    pub fn nh(&self, args: &[&str]) -> Output {
        Output::of(&mut self.nh_command(args), "")
    }

    pub fn mcp_url(&self) -> String {
        format!("http://{}/mcp", self.gateway.guest)
    }

    pub fn post_mcp(&self, headers: &[(&str, &str)], body: impl ToString) -> TestResponse {
        let request = super::http().post(self.mcp_url()).header("authorization", format!("Bearer {}", self.token));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        request.send(body.to_string()).unwrap().into()
    }

    /// The result of one request to the MCP door.
    #[track_caller]
    pub fn mcp(&self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.post_mcp(&[], request).ok().json()["result"].take()
    }

    #[track_caller]
    pub fn mcp_call(&self, name: &str, args: Value) -> Value {
        self.mcp("tools/call", json!({"name": name, "arguments": args}))
    }

    pub fn restart(&mut self) {
        self.gateway = Gateway::start(&self.dir);
    }

    /// Saves the files, and waits until the gateway has noticed by itself.
    pub fn reload(&self) {
        let reloads = || self.dir.read("serve.log").matches("reloaded").count();
        let before = reloads();
        self.save();
        eventually("a reload", || (reloads() > before).then_some(()));
    }

    /// Waits until `count` calls are on record and have ended.
    pub fn records(&self, count: usize) -> Vec<Value> {
        let ended = |records: &Vec<Value>| {
            records.len() >= count && records.iter().all(|record| !record["duration_ms"].is_null())
        };
        let records = eventually("the records", || Some(self.records_now()).filter(ended));
        assert_eq!(records.len(), count, "{records:#?}");
        records
    }

    pub fn records_now(&self) -> Vec<Value> {
        self.dir.keyhatch(&["audit", "list", "--json"]).ok().json_lines()
    }

    /// Stops the gateway, and asserts that `secret` is in no log, record, metric or stored file.
    pub fn assert_never_kept(&mut self, secret: &str) {
        let metrics = self.gateway.probe("/metrics").body;
        self.gateway.stop();
        for (place, text) in
            [("metrics", metrics), ("log", self.dir.read("serve.log")), ("state", self.dir.read_all("state"))]
        {
            assert!(!text.contains(secret), "the secret is in the {place}");
        }
    }
}

impl std::ops::Deref for World {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        &self.setup
    }
}

impl std::ops::DerefMut for World {
    fn deref_mut(&mut self) -> &mut Setup {
        &mut self.setup
    }
}
