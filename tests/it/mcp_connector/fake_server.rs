//! An MCP server of either era, as the protocol describes it, that a test can make misbehave.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::support::*;

const MODERN: &str = "2026-07-28";

type Quirk = Arc<dyn Fn(&ReceivedRequest, &Value) -> Option<Reply> + Send + Sync>;

#[derive(Clone, Default)]
pub struct Server(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    pub is_modern: bool,
    pub streams: bool,
    pub tools: Vec<Value>,
    /// The `Authorization` that began each live session.
    pub sessions: HashMap<String, String>,
    /// The `params` of each call that it has run.
    pub ran: Vec<Value>,
    begun: usize,
    heard: Vec<ReceivedRequest>,
    quirks: HashMap<&'static str, Quirk>,
}

pub fn tool(name: &str) -> Value {
    let properties = json!({"space": {"type": "string"}, "limit": {"type": "integer"}});
    json!({
        "name": name,
        "description": format!("About {name}."),
        "inputSchema": {"type": "object", "properties": properties, "required": ["space"]},
    })
}

pub fn result(request: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}

pub fn events(messages: &[Value]) -> Reply {
    let events: String = messages.iter().map(|message| format!("event: message\r\ndata: {message}\r\n\r\n")).collect();
    Reply::new(200, format!(": hello\r\n\r\ndata:\r\n\r\n{events}")).header("content-type", "text/event-stream")
}

fn error(status: u16, code: i64) -> Reply {
    Reply::json(status, json!({"jsonrpc": "2.0", "id": null, "error": {"code": code, "message": "No."}}))
}

impl Server {
    pub fn on(upstream: &Upstream) -> Self {
        let server = Self::default();
        let own = server.clone();
        upstream.respond(move |seen| {
            let request: Value = seen.text().parse().unwrap_or_default();
            own.state().heard.push(seen.clone());
            let quirk = own.state().quirks.get(request["method"].as_str().unwrap_or(&seen.method)).cloned();
            quirk.and_then(|quirk| quirk(seen, &request)).unwrap_or_else(|| own.state().respond(seen, &request))
        });
        server
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// `method` is the message's, or else the HTTP one. If `quirk` returns `None`, the default response is sent.
    pub fn quirk(
        &self,
        method: &'static str,
        quirk: impl Fn(&ReceivedRequest, &Value) -> Option<Reply> + Send + Sync + 'static,
    ) {
        self.state().quirks.insert(method, Arc::new(quirk));
    }

    pub fn heard(&self, method: &str) -> Vec<ReceivedRequest> {
        let is_it =
            |seen: &&ReceivedRequest| seen.text().parse::<Value>().is_ok_and(|message| message["method"] == method);
        self.state().heard.iter().filter(is_it).cloned().collect()
    }
}

impl State {
    fn respond(&mut self, seen: &ReceivedRequest, request: &Value) -> Reply {
        if seen.target != "/mcp" {
            return Reply::json(200, json!({"ok": true}));
        }
        let (method, params) = (request["method"].as_str().unwrap_or_default(), &request["params"]);
        if self.is_modern {
            let is_labelled = seen.header("mcp-protocol-version") == Some(MODERN)
                && params["_meta"]["io.modelcontextprotocol/protocolVersion"] == MODERN
                && seen.header("mcp-method") == Some(method)
                && seen.header("mcp-name") == params["name"].as_str();
            if !is_labelled {
                return error(400, -32020);
            }
        } else if method == "initialize" {
            self.begun += 1;
            let session = format!("session-{}", self.begun);
            self.sessions.insert(session.clone(), seen.header("authorization").unwrap_or_default().into());
            let info = json!({"name": "wiki", "version": "1"});
            let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info});
            return self.reply(request, hello).header("mcp-session-id", &session);
        } else {
            match seen.header("mcp-session-id") {
                None => return error(400, -32000),
                Some(session) if !self.sessions.contains_key(session) => return error(404, -32001),
                Some(session) if seen.method == "DELETE" => drop(self.sessions.remove(session)),
                Some(_) => assert_eq!(seen.header("mcp-protocol-version"), Some("2025-06-18")),
            }
        }
        match method {
            "server/discover" => {
                self.reply(request, json!({"supportedVersions": [MODERN], "capabilities": {"tools": {}}}))
            }
            // One tool a page, and the first cursor is the empty string.
            "tools/list" => {
                let index = params["cursor"].as_str().map_or(0, |cursor| cursor.len() + 1);
                let mut page = json!({"tools": Vec::from_iter(self.tools.get(index))});
                if index + 1 < self.tools.len() {
                    page["nextCursor"] = "x".repeat(index).into();
                }
                self.reply(request, page)
            }
            "tools/call" => {
                self.ran.push(json!({"name": params["name"], "arguments": params["arguments"]}));
                self.reply(request, json!({"content": [{"type": "text", "text": "Done."}]}))
            }
            _ => Reply::new(202, ""),
        }
    }

    fn reply(&self, request: &Value, mut response: Value) -> Reply {
        if self.is_modern {
            response["resultType"] = "complete".into();
            if request["method"] != "tools/call" {
                (response["ttlMs"], response["cacheScope"]) = (0.into(), "private".into());
            }
        }
        let message = result(request, response);
        if self.streams { events(&[message]) } else { Reply::json(200, message) }
    }
}
