//! Two workspaces with different keys at one upstream, and the checks on both sides that nothing crosses between them.
//!
//! A call carries a *mark*, which names its workspace and itself. The upstream answers with that mark and the call's key.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Gateway, Protocol, ReceivedRequest, Reply, SECRET, Setup, TestResponse, World, http};

pub const WORKSPACES: [&str; 2] = ["acme", "neighbour"];
const KEYS: [&str; 2] = [SECRET, "n3ighb0ur/Own+key=unlike~the_0ther_987"];
/// The upstream speaks HTTP/1.1 for the first, and HTTP/2 for the second.
const HOSTS: [&str; 2] = ["api.test", "h2.wild.test"];
pub const MARK_HEADER: &str = "x-mark";
const ANSWER_LINES: usize = 64;

/// Adds the workspace `neighbour` and the second host, with a copy of each tool that is called `TOOL_h2`.
pub fn add_neighbour(setup: &mut Setup) {
    setup.dir.env.insert("NEIGHBOUR_KEY".into(), KEYS[1].into());
    setup.config["credentials"]["theirs"] = json!({"connector": "api", "fields": {"token": {"env": "NEIGHBOUR_KEY"}}});
    setup.config["workspaces"]["neighbour"] =
        json!({"connectors": [{"connector": "api", "credential": "theirs", "autonomous": true, "tools": "*"}]});
    let address = setup.upstream.also_listen(&setup.ca, Protocol::Http2);
    setup.config["egress"]["connect_to"][format!("{}:443", HOSTS[1])] = address.to_string().into();
    setup.config["egress"]["allow_private"].as_array_mut().unwrap().push(HOSTS[1].into());
    setup.connector["hosts"] = json!(HOSTS);
    let tools = setup.connector["tools"].as_array_mut().unwrap();
    *tools = tools.drain(..).map(with_mark).collect();
    for mut tool in tools.clone() {
        tool["name"] = format!("{}_h2", tool["name"].as_str().unwrap()).into();
        tool["url"] = tool["url"].as_str().unwrap().replace(HOSTS[0], HOSTS[1]).into();
        tools.push(tool);
    }
    setup.upstream.respond(marked_reply);
}

/// Gives a tool the argument `mark`.
pub fn with_mark(mut tool: Value) -> Value {
    tool["input"]["properties"]["mark"] = json!({"type": "string"});
    tool["params"]["mark"] = json!({"in": "header", "name": MARK_HEADER});
    tool
}

pub fn marked_answer(seen: &ReceivedRequest) -> String {
    let key = seen.header("authorization").unwrap_or_default().trim_start_matches("Bearer ");
    seen.header(MARK_HEADER).map_or("{}".into(), |mark| format!("{mark}\n").repeat(ANSWER_LINES) + key)
}

/// It goes out in two pieces, between which another answer could get.
pub fn marked_reply(seen: &ReceivedRequest) -> Reply {
    let Some(mark) = seen.header(MARK_HEADER) else { return Reply::json(200, json!({})) };
    let ((reply, body), mut first) = (Reply::stream(), marked_answer(seen));
    let second = first.split_off(first.len() / 2);
    let reply = reply.header("content-length", &(first.len() + second.len()).to_string());
    [first, second].into_iter().for_each(|piece| body.send(piece));
    reply.header("content-type", "text/plain").header(MARK_HEADER, mark)
}

fn mark_prefix(workspace: &str) -> String {
    format!("mark-of-{workspace}/")
}

/// Whether `text` has either end of `key`.
fn has_key(text: &str, key: &str) -> bool {
    text.contains(&key[..12]) || text.contains(&key[key.len() - 12..])
}

/// Asserts that no connection to the upstream carried a key or a mark of both workspaces, in one request or in several.
#[track_caller]
pub fn assert_kept_apart(requests: &[ReceivedRequest]) {
    let (mut owners, mut keys) = (HashMap::new(), HashMap::new());
    for seen in requests {
        let (text, key) = (format!("{seen:?}"), seen.header("authorization"));
        assert_eq!(*keys.entry(seen.connection).or_insert(key), key, "two keys on one connection: {text}");
        for (workspace, key) in WORKSPACES.into_iter().zip(KEYS) {
            if text.contains(&mark_prefix(workspace)) || has_key(&text, key) {
                let owner = *owners.entry(seen.connection).or_insert(workspace);
                assert_eq!(owner, workspace, "both workspaces on one connection: {text}");
            }
        }
    }
}

/// The same, and that each workspace did call over this many `versions` of HTTP.
#[track_caller]
pub fn assert_shared_and_kept_apart(requests: &[ReceivedRequest], versions: usize) {
    assert_kept_apart(requests);
    for workspace in WORKSPACES {
        let is_own = |mark: &str| mark.starts_with(&mark_prefix(workspace));
        let own = requests.iter().filter(|seen| seen.header(MARK_HEADER).is_some_and(is_own));
        let used = HashSet::<_>::from_iter(own.map(|seen| seen.version));
        assert_eq!(used.len(), versions, "{workspace} called over {used:?}");
    }
}

/// A guest that checks whatever it receives. It reuses its connections, never retries, and returns an error if the
/// gateway is down.
pub struct Client {
    agent: ureq::Agent,
    url: String,
    workspace: String,
    pub token: String,
}

impl Client {
    pub fn new(gateway: &Gateway, claims: Value) -> Self {
        Self::at(gateway.url(), claims)
    }

    pub fn at(url: String, claims: Value) -> Self {
        let workspace = claims["ws"].as_str().unwrap_or(WORKSPACES[0]).into();
        Self { agent: http(), url, workspace, token: World::token(claims) }
    }

    /// The same guest, on a new connection.
    pub fn reconnected(&self) -> Self {
        Self { agent: http(), url: self.url.clone(), workspace: self.workspace.clone(), token: self.token.clone() }
    }

    pub fn call(&self, tool: &str, args: Value) -> Result<TestResponse, ureq::Error> {
        let request = self.agent.post(&self.url).header("authorization", format!("Bearer {}", self.token));
        let call = json!({"verb": "call", "connector": "api", "tool": tool, "args": args});
        let response = TestResponse::from(request.send(call.to_string())?);
        self.check(args["mark"].as_str(), &response);
        Ok(response)
    }

    /// `name` should be one that no other call has.
    pub fn call_marked(&self, name: &str, tool: &str, mut args: Value) -> Result<TestResponse, ureq::Error> {
        args["mark"] = self.mark(name).into();
        self.call(tool, args)
    }

    pub fn read(&self) -> Result<TestResponse, ureq::Error> {
        static READS: AtomicUsize = AtomicUsize::new(0);
        let name = format!("read-{}-{}", READS.fetch_add(1, Ordering::SeqCst), rand::random::<u8>());
        self.call_either_host(&name, "ping", json!({}))
    }

    /// `name` is in the path that the upstream receives, and in the record.
    pub fn read_named(&self, name: &str) -> Result<TestResponse, ureq::Error> {
        self.call_either_host(name, "get_ticket", json!({"project": name, "id": 1}))
    }

    /// `name` is in the path and the body that the upstream receives, and in the record.
    pub fn write(&self, name: &str) -> Result<TestResponse, ureq::Error> {
        self.call_either_host(name, "create_ticket", json!({"project": name, "title": name}))
    }

    fn call_either_host(&self, name: &str, tool: &str, args: Value) -> Result<TestResponse, ureq::Error> {
        self.call_marked(name, &format!("{tool}{}", if host_for(name) == HOSTS[0] { "" } else { "_h2" }), args)
    }

    pub fn mark(&self, name: &str) -> String {
        mark_prefix(&self.workspace) + name
    }

    /// Asserts that `response` has no key and no other workspace's mark. If the call had a `mark` and worked, the body
    /// must be the answer to that very call, as far as it goes.
    #[track_caller]
    pub fn check(&self, mark: Option<&str>, response: &TestResponse) {
        let text = format!("{response:?}");
        for (workspace, key) in WORKSPACES.into_iter().zip(KEYS) {
            assert!(!has_key(&text, key), "{} got the key of {workspace}: {text}", self.workspace);
            let is_foreign = workspace != self.workspace && text.contains(&mark_prefix(workspace));
            assert!(!is_foreign, "{} got what was meant for {workspace}: {text}", self.workspace);
        }
        if let Some(mark) = mark.filter(|_| response.status == 200) {
            let (expected, body) = (format!("{mark}\n").repeat(ANSWER_LINES), response.body.trim_end_matches('*'));
            let is_right = if response.complete { expected == body } else { expected.starts_with(body) };
            assert!(is_right, "this is not the answer to {mark}: {text}");
        }
    }
}

/// It goes by the name, so that a call which is sent again for its approval is the same call.
pub fn host_for(name: &str) -> &'static str {
    HOSTS[name.bytes().map(usize::from).sum::<usize>() % 2]
}
