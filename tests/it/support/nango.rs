//! A stand-in for the three routes of Nango that the gateway uses, as strict as Nango is.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};
use url::form_urlencoded;

use super::{Ca, Protocol, ReceivedRequest, Reply, TestDir, Upstream};

pub struct FakeNango {
    pub upstream: Upstream,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    integrations: Vec<String>,
    /// Each open session's integration and tags, by its token.
    sessions: HashMap<String, (String, Value)>,
    /// Oldest first.
    connections: Vec<Connection>,
}

struct Connection {
    id: String,
    integration: String,
    tags: Value,
    credentials: Value,
    after_refresh: Option<Value>,
}

type Query = HashMap<String, String>;

impl FakeNango {
    pub const KEY: &str = "0b1e7c52-93d4-4f6a-8c25-7d9e1a3b5f60";

    pub fn start(ca: &Ca, integrations: &[&str]) -> Self {
        let state = State { integrations: integrations.iter().map(|&key| key.into()).collect(), ..State::default() };
        let nango = Self { upstream: Upstream::start(ca, Protocol::Plain), state: Arc::new(state.into()) };
        nango.upstream.respond(nango.handler());
        nango
    }

    /// The default handler, for a test that wraps or restores it.
    pub fn handler(&self) -> impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static {
        let state = self.state.clone();
        move |seen| state.lock().unwrap().respond(seen)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.upstream.address)
    }

    pub fn configure(&self, dir: &mut TestDir) {
        dir.env.insert("NANGO_HOST".into(), self.url());
        dir.env.insert("NANGO_SECRET_KEY".into(), Self::KEY.into());
    }

    /// The user finishes Connect. Gives the new connection's id.
    pub fn finish_session(&self, session_token: &str, access_token: &str, scope: &str) -> String {
        let mut state = self.state.lock().unwrap();
        let (integration, tags) = state.sessions.remove(session_token).expect("there is no such session");
        state.connect(integration, tags, Self::oauth2(access_token, scope))
    }

    /// `credentials` that are good for an hour.
    pub fn oauth2(access_token: &str, scope: &str) -> Value {
        let raw = json!({"access_token": access_token, "token_type": "Bearer", "scope": scope});
        json!({"type": "OAUTH2", "access_token": access_token, "expires_at": minutes_on(60), "raw": raw})
    }

    pub fn add_connection(&self, integration: &str, credentials: Value) -> String {
        self.state.lock().unwrap().connect(integration.into(), json!({}), credentials)
    }

    /// What the next forced refresh gives. Without this, the connection has no refresh token, and stays as it is.
    pub fn refresh_to(&self, id: &str, credentials: Value) {
        let mut state = self.state.lock().unwrap();
        state.connections.iter_mut().find(|connection| connection.id == id).unwrap().after_refresh = Some(credentials);
    }

    pub fn remove_connection(&self, id: &str) {
        self.state.lock().unwrap().connections.retain(|connection| connection.id != id);
    }
}

impl State {
    fn connect(&mut self, integration: String, tags: Value, credentials: Value) -> String {
        assert!(self.integrations.contains(&integration), "there is no integration {integration}");
        let id = uuid();
        self.connections.push(Connection { id: id.clone(), integration, tags, credentials, after_refresh: None });
        id
    }

    fn respond(&mut self, seen: &ReceivedRequest) -> Reply {
        match seen.header("authorization").and_then(|value| value.strip_prefix("Bearer ")) {
            None => return error(401, "missing_auth_header"),
            Some(key) if !is_uuid_v4(key) => return error(401, "invalid_secret_key_format"),
            Some(key) if key != FakeNango::KEY => return error(401, "unknown_account"),
            Some(_) => {}
        }
        let (path, query) = seen.target.split_once('?').unwrap_or((&seen.target, ""));
        let query: Query = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        match (seen.method.as_str(), &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
            ("POST", ["connect", "sessions"]) if !query.is_empty() => error(400, "invalid_query_params"),
            ("POST", ["connect", "sessions"]) => {
                self.create_session(seen).unwrap_or_else(|| error(400, "invalid_body"))
            }
            ("GET", ["connections"]) => self.list(&query).unwrap_or_else(|| error(400, "invalid_query_params")),
            ("GET", ["connections", id]) => self.get(&percent_decode_str(id).decode_utf8_lossy(), &query),
            _ => Reply::new(404, "no such route"),
        }
    }

    fn create_session(&mut self, seen: &ReceivedRequest) -> Option<Reply> {
        seen.header("content-type").filter(|kind| kind.starts_with("application/json"))?;
        let body: Map<String, Value> = serde_json::from_slice(&seen.body).ok()?;
        let known = ["tags", "allowed_integrations", "integrations_config_defaults", "end_user", "organization"];
        let tags: HashMap<String, String> =
            serde_json::from_value(body.get("tags").cloned().unwrap_or(json!({}))).ok()?;
        let allowed: Vec<String> = match body.get("allowed_integrations") {
            Some(allowed) => serde_json::from_value(allowed.clone()).ok()?,
            None => self.integrations.clone(),
        };
        let valid = body.keys().all(|key| known.contains(&key.as_str()))
            && (body.contains_key("tags") || body.contains_key("end_user"))
            && tags.len() <= 10
            && tags.iter().all(|(key, value)| is_tag(key, value))
            && allowed.iter().all(|key| self.integrations.contains(key));
        let integration = allowed.into_iter().next().filter(|_| valid)?;
        let token = format!("nango_connect_session_{:032x}", rand::random::<u128>());
        let tags = tags.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect();
        self.sessions.insert(token.clone(), (integration, tags));
        let link = format!("https://connect.test/?session_token={token}");
        Some(Reply::json(201, json!({"data": {"token": token, "connect_link": link, "expires_at": minutes_on(30)}})))
    }

    fn list(&self, query: &Query) -> Option<Reply> {
        let mut found: Vec<_> = self.connections.iter().enumerate().rev().collect();
        let (mut limit, mut page) = (10_000, 0);
        for (name, value) in query {
            match name.as_str() {
                "limit" => limit = value.parse().ok().filter(|limit| (1..=2000).contains(limit))?,
                "page" => page = value.parse().ok()?,
                "integrationId" => found.retain(|(_, own)| value.split(',').any(|key| key == own.integration)),
                "connectionId" => found.retain(|(_, own)| own.id == *value),
                "search" => found.retain(|(_, own)| own.id.contains(value)),
                _ => {
                    let key = name.strip_prefix("tags[")?.strip_suffix(']').filter(|key| is_tag(key, value))?;
                    found.retain(|(_, own)| own.tags[key.to_lowercase()] == *value);
                }
            }
        }
        let items = found.into_iter().skip(page * limit).take(limit).map(|(index, own)| own.describe(index, "created"));
        Some(Reply::json(200, json!({"connections": items.collect::<Vec<_>>()})))
    }

    fn get(&mut self, id: &str, query: &Query) -> Reply {
        let flags = ["force_refresh", "refresh_token", "refresh_github_app_jwt_token"];
        let valid = query.iter().all(|(name, value)| {
            name == "provider_config_key" || flags.contains(&name.as_str()) && value.parse::<bool>().is_ok()
        });
        let Some(integration) = query.get("provider_config_key").filter(|_| valid) else {
            return error(400, "invalid_query_params");
        };
        if !self.integrations.contains(integration) {
            return error(400, "unknown_provider_config");
        }
        let Some(index) = self.connections.iter().position(|own| own.id == id && own.integration == *integration)
        else {
            return error(404, "not_found");
        };
        let connection = &mut self.connections[index];
        let forced = query.get("force_refresh").is_some_and(|flag| flag == "true");
        if let Some(fresh) = connection.after_refresh.take_if(|_| forced) {
            connection.credentials = fresh;
        }
        let mut whole = connection.describe(index, "created_at");
        whole["updated_at"] = minutes_on(0).into();
        whole["connection_config"] = json!({});
        whole["credentials"] = connection.credentials.clone();
        Reply::json(200, whole)
    }
}

impl Connection {
    fn describe(&self, index: usize, time_key: &str) -> Value {
        json!({
            "id": index + 1, "connection_id": self.id, "provider_config_key": self.integration, "provider": "stand-in",
            "tags": self.tags, "end_user": null, "metadata": null, "errors": [], time_key: "2025-01-01T00:00:00.000+00:00",
        })
    }
}

fn error(status: u16, code: &str) -> Reply {
    Reply::json(status, json!({"error": {"code": code}}))
}

fn is_tag(key: &str, value: &str) -> bool {
    key.len() <= 64
        && key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && (1..=255).contains(&value.chars().count())
}

fn is_uuid_v4(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
        && text[14..].starts_with('4')
}

fn uuid() -> String {
    let hex = format!("{:032x}", rand::random::<u128>());
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

fn minutes_on(minutes: i64) -> String {
    format!("{:.3}", Timestamp::now().checked_add(SignedDuration::from_mins(minutes)).unwrap())
}
