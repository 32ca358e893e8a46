//! A product's customers: exporting and erasing one, and listing what they did.
//!
//! Every name and value of a customer contains their marker, so a search for it finds whatever is kept of them.

mod erasure;
mod export;
mod in_flight;
mod listing;
mod tampering;

use std::net::TcpStream;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::admin::with_targets;
use crate::proxy::exchange;
use crate::replicas::use_database;
use crate::support::*;

const ALICE: &str = "alicemark";
const BOB: &str = "bobmark";

/// Defines a module of two tests for each function that takes a database.
macro_rules! on_both_engines {
    ($($test:ident),* $(,)?) => {
        $(mod $test {
            #[test]
            fn on_sqlite() {
                super::$test(None);
            }

            #[test]
            #[ignore = "needs PostgreSQL"]
            fn on_postgres() {
                super::$test(Some(crate::support::Postgres::start()));
            }
        })*
    };
}
use on_both_engines;

/// A gateway whose workspaces are all stored, and whose webhook is down.
struct Product {
    world: World,
    database: Option<Postgres>,
    _webhook: Upstream,
}

impl Product {
    fn start(database: Option<Postgres>) -> Self {
        let mut setup = with_targets();
        database.iter().for_each(|database| use_database(&mut setup, database));
        (setup.config["workspaces"], setup.config["credentials"]) = (json!({}), json!({}));
        let webhook = Upstream::start(&setup.ca, Protocol::Plain);
        webhook.respond(|_| Reply::new(500, ""));
        setup.dir.env.insert("HOOK_SECRET".into(), "whsec_YS13ZWJob29rLXNlY3JldC1vZi0zMi1ieXRlcyEhISE=".into());
        setup.config["approvals"] = json!({
            "wait": "100ms",
            "webhook": {"url": format!("http://{}/hook", webhook.address), "secret": {"env": "HOOK_SECRET"}},
        });
        setup.upstream.respond(provider);
        Self { world: setup.start(), database, _webhook: webhook }
    }

    #[track_caller]
    fn api(&self, line: &str, body: Value) -> Value {
        self.world.gateway.api(line, body).ok().body.parse().unwrap_or_default()
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.api(&format!("GET /api/{path}"), Value::Null)
    }

    #[track_caller]
    fn items(&self, path: &str) -> Vec<Value> {
        self.get(path)["items"].as_array().unwrap().clone()
    }

    /// Gives the customer a credential, and the workspace `id`.
    fn sign_up(&self, who: &str, id: &str) {
        let auth = json!({"type": "oauth2", "token_url": "https://other.test/token"});
        let fields = json!({"client_id": "app", "client_secret": SECRET, "refresh_token": format!("{who}-refresh")});
        let credential = json!({"connector": "api", "actor": actor(who), "auth": auth, "fields": fields});
        self.api(&format!("PUT /api/credentials/{who}-key"), credential);
        let grant = json!({
            "connector": "api", "credential": format!("{who}-key"), "tools": "*", "autonomous": "targets",
            "rate": "1000/min", "where": {"project": [format!("{who}*")]},
        });
        let workspace = json!({"actor": actor(who), "goal": format!("Help {who}."), "connectors": [grant]});
        self.api(&format!("PUT /api/workspaces/{id}"), workspace);
    }

    fn start_command(&self, who: &str, workspace: &str, name: &str) -> String {
        let command = json!({
            "workspace": workspace, "id": format!("{who}-{name}"), "session": format!("{who}-session"),
            "targets": [format!("api:{who}-web")],
        });
        self.api("POST /api/commands", command)["token"].as_str().unwrap().into()
    }

    fn read(&self, token: &str, who: &str) -> TestResponse {
        self.world.gateway.call(token, "api", "get_ticket", json!({"project": format!("{who}-web"), "id": 7}))
    }

    fn file(&self, token: &str, project: &str) -> TestResponse {
        self.world.gateway.call(token, "api", "create_ticket", json!({"project": project, "title": project}))
    }

    /// Leaves something of the customer in every place that can hold it. Returns a token that still works.
    fn use_everything(&self, who: &str, workspace: &str) -> String {
        self.sign_up(who, workspace);
        let token = self.start_command(who, workspace, "command");
        self.read(&token, who).ok();
        self.file(&token, &format!("{who}-web")).ok();
        self.file(&token, "elsewhere").refused(403, "constraint");
        let held = |project: &str| {
            let response = self.file(&token, &format!("{who}-{project}"));
            response.refused(403, "approval_pending");
            response.json()["error"]["approval_id"].as_str().unwrap().to_string()
        };
        let by = format!("{who}-colleague");
        self.api(&format!("POST /api/approvals/{}/approve", held("hr")), json!({"by": by, "for_command": true}));
        self.file(&token, &format!("{who}-hr")).ok();
        self.api(&format!("POST /api/approvals/{}/deny", held("sales")), json!({"by": by, "reason": who}));
        held("waiting");

        self.start_command(who, workspace, "revoked");
        self.api(&format!("DELETE /api/commands/{who}-revoked"), Value::Null);
        let suggestion = json!({"workspace": workspace, "connector": "slack", "tools": ["stub"], "reason": who});
        self.api("POST /api/suggestions", suggestion);
        for kind in ["connect", "approval"] {
            self.api(&format!("POST /api/workspaces/{workspace}/{kind}-link"), json!({}));
        }
        let old = json!({"connector": "api", "actor": actor(who), "fields": {"token": format!("{who}-old-secret")}});
        self.api(&format!("PUT /api/credentials/{who}-old"), old);
        self.api(&format!("DELETE /api/credentials/{who}-old"), Value::Null);

        let dir = &self.world.dir;
        let _follower = dir.spawn(&mut dir.keyhatch_command(&["approval", "list", "--follow"]), "follower.log");
        eventually("a question about a host", || {
            let request = format!("CONNECT {who}.test:443 HTTP/1.1\nProxy-Authorization: Bearer {token}\n\n");
            exchange(&mut TcpStream::connect(&self.world.gateway.guest).unwrap(), &request);
            dir.read("follower.log").contains(&format!("host {who}.test")).then_some(())
        });
        // Listing commands brings the tallies up to date.
        self.get("commands");
        token
    }

    #[track_caller]
    fn export(&self, who: &str) -> Value {
        let mut export = self.get(&format!("actors/{}/export", actor(who)));
        export["exported_at"].take().as_str().unwrap();
        export
    }

    #[track_caller]
    fn erase(&self, who: &str) -> Value {
        self.api(&format!("DELETE /api/actors/{}", actor(who)), Value::Null)
    }

    fn verify(&self) -> Output {
        self.world.dir.keyhatch(&["audit", "verify", "--json"])
    }

    fn sql(&self, sql: &str) {
        match &self.database {
            Some(database) => drop(database.sql(sql)),
            None => self.sqlite().execute_batch(sql).unwrap(),
        }
    }

    fn sqlite(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.world.dir.path("state/keyhatch.db")).unwrap()
    }

    /// The files and tables in which there is something of the customer.
    fn places_of(&self, who: &str) -> Vec<String> {
        let digest = hex(&Sha256::digest(json!(actor(who)).to_string())[..8]);
        places_with(&self.world.dir, self.database.as_ref(), &[who, &hex(who.as_bytes()), &digest])
    }

    #[track_caller]
    fn assert_gone(&self, who: &str) {
        assert_eq!(self.places_of(who), [""; 0]);
        assert_eq!(self.verify().ok().json()["faults"], json!([]));
    }
}

/// Searches the raw bytes of every file of the state folder, and a dump of the database.
pub fn places_with(dir: &TestDir, database: Option<&Postgres>, markers: &[&str]) -> Vec<String> {
    let files = std::fs::read_dir(dir.path("state")).unwrap().map(|file| file.unwrap().file_name());
    let files = files.map(|name| name.into_string().unwrap());
    let mut places: Vec<_> = files.map(|name| (dir.read(&format!("state/{name}")), name)).collect();
    if let Some(database) = database {
        let dump = database.client("pg_dump", &[]);
        places.extend(dump.split("COPY public.").map(|rows| (rows.into(), rows.split(' ').next().unwrap().into())));
    }
    places.retain(|(text, _)| markers.iter().any(|marker| text.contains(marker)));
    places.into_iter().map(|(_, name)| name).collect()
}

/// The API, and a token endpoint that rotates its refresh tokens.
fn provider(seen: &ReceivedRequest) -> Reply {
    let next = format!("rotated-{}", rand::random::<u64>());
    match seen.target.as_str() {
        "/token" => Reply::json(200, json!({"access_token": "minted", "refresh_token": next, "scope": "read"})),
        _ => Reply::json(200, json!({"ok": true})),
    }
}

fn actor(who: &str) -> String {
    format!("{who}@example.com")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn column(items: &Value, key: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}
