//! Every call that `decide` allows appears in the authority rows that people are shown.

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::model::host::HostPattern;
use crate::model::notation::Notation;
use crate::model::route::{is_get_or_head, method_covers};
use crate::model::workspace::Allow;

const NAMES: [&str; 11] =
    ["*", "read", "write", "search", "ping", "upload", "clone", "push", "query", "keys", "socket"];
const LIMITS: [&str; 4] = ["{}", "{repo: web}", "{repo: ['w*', docs]}", "{repo: web, ref: 'refs/heads/a*'}"];
const ROUTES: [&str; 5] = ["* /repos/**", "GET /**", "DELETE /stars", "PUT /repos/*/star", "HEAD /stars"];
const ALLOW: [&str; 4] = [
    "api.example",
    "{host: '*.example', methods: [GET]}",
    "{host: open.example, methods: [PUT]}",
    "{host: other.example}",
];

fn random_subset(rng: &mut StdRng, all: &[&'static str], one_in: u32) -> Vec<&'static str> {
    all.iter().copied().filter(|_| rng.random_ratio(1, one_in)).collect()
}

fn random_grant(rng: &mut StdRng, id: &str) -> String {
    let (connector, names) = match rng.random_range(0..4) {
        0 => ("http, hosts: [open.example, api.example]", random_subset(rng, &["*", "get", "delete"], 2)),
        _ => ("api", random_subset(rng, &NAMES, 3)),
    };
    let mut tools = Vec::from_iter(rng.random_bool(0.5).then(|| "loud".to_string()));
    for name in names {
        tools.push(match rng.random_range(0..4) {
            0 => format!("{{name: '{name}', autonomous: {}}}", rng.random_bool(0.5)),
            1 => format!("{{name: '{name}', where: {}}}", LIMITS.choose(rng).unwrap()),
            _ => format!("'{name}'"),
        });
    }
    let limits = if rng.random_ratio(1, 3) { LIMITS.choose(rng).unwrap() } else { "{}" };
    let credential = if rng.random_ratio(1, 8) { "null" } else { "one" };
    let (tools, routes, autonomous) = (tools.join(", "), random_subset(rng, &ROUTES, 3), rng.random_bool(0.5));
    format!(
        "{{id: {id}, connector: {connector}, credential: {credential}, autonomous: {autonomous}, where: {limits}, \
         tools: [{tools}], routes: {routes:?}}}"
    )
}

fn cases() -> Vec<String> {
    let mut cases = Vec::new();
    for repo in ["web", "secret"] {
        let named = ["read {repo: R}", "write {repo: R}", "write {repo: R, notify: true}", "upload {repo: R, data: x}"];
        let named = named.into_iter().chain(["search", "ping", "query {query: '{ a }'}"]);
        let named = named.chain(["get {url: 'https://open.example/R'}", "delete {url: 'https://open.example/R'}"]);
        cases.extend(named.flat_map(|call| ["a", "b"].map(|id| format!("{id}.{}", call.replace('R', repo)))));
        cases.extend(["refs/heads/a", "refs/heads/main"].map(|name| push(repo, name)));
        cases.push(format!("POST git.example/{repo}.git/git-upload-pack"));
        cases.push(format!("POST api.example/repos/{repo}/notes < {{\"notify\": true}}"));
    }
    for host in ["api.example", "git.example", "open.example", "other.example"] {
        for path in ["/repos/web", "/repos/web/star", "/stars"] {
            cases.extend(["GET", "HEAD", "PUT", "DELETE"].map(|method| format!("{method} {host}{path}")));
        }
        cases.push(format!("GET {host}/socket | upgrade: websocket"));
    }
    cases
}

fn names_host(row: &Power, origin: &Origin) -> bool {
    row.hosts.iter().any(|host| HostPattern::parse(host).unwrap().admits(origin))
}

fn row_allows_anonymous(row: &Power, request: &Request) -> bool {
    let takes_method = |entry: &Allow| match entry.methods() {
        Some(methods) => {
            !request.is_upgrade() && methods.iter().any(|method| method_covers(&method.0, &request.method))
        }
        None => true,
    };
    row.allow.as_ref().is_some_and(|entry| entry.admits(&request.origin) && takes_method(entry))
        && (row.writes_unseen() || is_get_or_head(&request.method) && !request.is_upgrade())
}

/// Judges by the row alone, as a person would, without looking at the grant.
fn row_allows(row: &Power, decision: &Decision) -> bool {
    let (tool, args) = (decision.tool.as_ref().unwrap(), decision.args.as_ref().unwrap());
    let (verdict, request) = decision.verdict.as_ref().map(|verdict| (verdict, verdict.request())).unwrap();
    let grant = decision.grant.as_ref().unwrap();
    row.active
        && row.tool.as_ref() == Some(&tool.name)
        && names_host(row, &request.origin)
        && row.route.as_ref().is_none_or(|route| route.admits(&request.method, &request.path))
        && row.limits.iter().all(|(argument, allowed)| grant.allows_value(argument, allowed, &args[argument]))
        && match verdict {
            Verdict::Send(permit) if permit.is_mutating() => row.access() == "writes",
            Verdict::Hold(_) => row.access() == "writes with approval",
            _ => true,
        }
}

#[test]
fn whatever_decide_allows_is_listed() {
    let (rng, cases, mut met) = (&mut StdRng::seed_from_u64(9), cases(), BTreeSet::new());
    for _ in 0..150 {
        let (a, b, allow) = (random_grant(rng, "a"), random_grant(rng, "b"), random_subset(rng, &ALLOW, 4).join(", "));
        let workspace = format!("{{allow: [{allow}], connectors: [{a}, {b}]}}");
        let scene = Fixture::new(&workspace);
        // Round-trip through the history's format, so that this holds for `--at` too.
        let rows = serde_json::from_value::<AuthoritySnapshot>(json!(scene.workspace().authority_snapshot()))
            .unwrap()
            .rows("w");
        assert_eq!(json!(rows), json!(scene.workspace().authority_snapshot().rows("w")));
        for case in &cases {
            let mut find = |wanted: &dyn Fn(&Power) -> bool| {
                let row = rows.iter().find(|row| wanted(row));
                let row = row.unwrap_or_else(|| panic!("{case} is allowed, and not listed for {workspace}"));
                met.insert(format!("{:?} {}", row.power_type, row.access()));
                met.extend(row.protocol.map(|protocol| format!("{protocol:?}")));
            };
            match scene.outcome(case) {
                "anonymous" => find(&|row| row_allows_anonymous(row, &raw_request(case).request)),
                "send" | "hold" => {
                    let decision = scene.decide(case);
                    let is_own = |row: &Power| row.grant.as_deref() == decision.grant.as_ref().map(|grant| grant.id());
                    find(&|row| is_own(row) && row_allows(row, &decision));
                    if decision.args.as_ref().unwrap()["notify"] == true {
                        find(&|row| is_own(row) && row.operation() == "loud");
                    }
                    let files = origin("files.example");
                    if matches!(&decision.verdict, Ok(Verdict::Send(permit)) if permit.host_access(&files) != HostAccess::Refused)
                    {
                        find(&|row| is_own(row) && names_host(row, &files));
                    }
                }
                _ => {}
            }
        }
    }
    let expected = "Allow no credential, Download no credential, Git, Graphql, OptIn opt-in, Route reads, Route writes, \
        Route writes with approval, Tool reads, Tool writes, Tool writes with approval, Websocket";
    assert_eq!(Vec::from_iter(met).join(", "), expected);
}

#[test]
fn a_route_whose_approval_the_history_lacks_is_shown_at_its_widest() {
    let scene = Fixture::with_grant("connector: api, tools: [], routes: ['PUT /a', 'GET /a']");
    let mut stored = json!(scene.workspace().authority_snapshot());
    stored["grants"][0].as_object_mut().unwrap().retain(|key, _| key != "routes_autonomous" && key != "download_hosts");
    let rows = serde_json::from_value::<AuthoritySnapshot>(stored).unwrap().rows("w");
    let shown: Vec<_> = rows.iter().map(|row| (row.access(), row.note.is_some())).collect();
    assert_eq!(shown, [("writes", true), ("reads", false)]);
}
