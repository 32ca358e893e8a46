//! A token's `tools` and `mode` can only reduce what is allowed.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::model::workspace::Mode;

const GRANTS: [&str; 9] = [
    "connector: api, tools: '*'",
    "connector: api, tools: ['*', loud], autonomous: true",
    "connector: api, tools: [read, push], where: {repo: web}",
    "connector: api, tools: [read], routes: ['* /**'], autonomous: true",
    "connector: api, tools: [search, {name: write, autonomous: true}], credential: second",
    "connector: api, tools: [], routes: ['GET /stars'], credential: second",
    "connector: api, tools: '*', credential: null",
    "connector: http, tools: '*', hosts: [api.example], autonomous: true",
    "connector: http, tools: [get], hosts: [open.example], credential: open",
];
const ALLOW: [&str; 3] = ["", "api.example", "{host: '*.example', methods: [GET]}"];
const NAMES: [&str; 9] = ["*", "read", "write", "search", "push", "loud", "get", "post", "route"];

fn cases() -> Vec<String> {
    let named =
        ["read {repo: web}", "read {repo: x}", "write {repo: web}", "write {repo: web, notify: true}", "search"];
    let named = named.into_iter().chain(["get {url: 'https://open.example/'}", "post {url: 'https://api.example/'}"]);
    let own = ["GET api.example/repos/web", "POST api.example/repos/web/notes", "POST api.example/search"];
    let own = own.into_iter().chain(["GET api.example/stars", "PUT api.example/stars", "GET open.example/"]);
    let named = named.flat_map(|call| ["a", "b"].map(|id| format!("{id}.{call}")));
    let own = own.map(String::from).chain([push("web", "refs/heads/a")]);
    named.chain(own).collect()
}

fn permissiveness(outcome: &str) -> u8 {
    match outcome {
        "send" => 3,
        "hold" | "read push" => 2,
        "anonymous" => 1,
        _ => 0,
    }
}

impl Fixture {
    /// A guest may choose which grant to name, so this takes the most permissive outcome over all choices.
    fn most_power(&self, case: &str) -> u8 {
        let (head, body) = case.split_at(case.find(" < ").unwrap_or(case.len()));
        let is_own = case.starts_with(char::is_uppercase);
        let naming = ["a", "b"].map(|id| format!("{head} | grant: {id}{body}"));
        naming
            .iter()
            .filter(|_| is_own)
            .map(String::as_str)
            .chain([case])
            .map(|case| permissiveness(self.outcome(case)))
            .max()
            .unwrap()
    }
}

#[test]
fn narrowing_a_token_never_allows_more() {
    let (rng, cases) = (&mut StdRng::seed_from_u64(7), cases());
    let mut lost = 0;
    for _ in 0..40 {
        let [a, b] = [(); 2].map(|()| GRANTS.choose(rng).unwrap());
        let workspace =
            format!("{{allow: [{}], connectors: [{{id: a, {a}}}, {{id: b, {b}}}]}}", ALLOW.choose(rng).unwrap());
        let mut scene = Fixture::new(&workspace);
        let mut tools: Vec<String> = NAMES.iter().flat_map(|name| [format!("a.{name}"), format!("b.{name}")]).collect();
        let mut before: Vec<u8> = cases.iter().map(|case| scene.most_power(case)).collect();
        for _ in 0..3 {
            let claims = &mut scene.caller.claims;
            if claims.mode.is_none() && rng.random_ratio(1, 4) {
                claims.mode = [Mode::ReadOnly, Mode::Mock].choose(rng).copied();
            } else {
                tools.retain(|_| rng.random_ratio(2, 3));
                claims.tools = Some(tools.clone());
            }
            for (case, before) in cases.iter().zip(&mut before) {
                let after = scene.most_power(case);
                assert!(after <= *before, "{case}\n{workspace}\n{:?}", scene.caller.claims);
                lost += usize::from(after < *before);
                *before = after;
            }
        }
    }
    assert!(lost > 100, "narrowing took away only {lost} times");
}

#[test]
fn an_entry_of_tools_names_one_tool_or_one_grant() {
    for (tools, read, search) in [
        ("[]", "not_granted", "not_granted"),
        ("[api.read]", "send", "not_granted"),
        ("['api.*']", "send", "send"),
        ("[app.read, 'app.*', api, '*', '*.*', 'api.r*']", "not_granted", "not_granted"),
    ] {
        let scene = Fixture::with_grant("connector: api, tools: '*'").with_claims(&format!("tools: {tools}"));
        scene.expect(&[("api.read {repo: web}", read), ("POST api.example/search", search)]);
    }
}

#[test]
fn a_route_that_the_token_leaves_out_does_not_fall_back_on_allow() {
    let scene =
        || Fixture::new("{allow: [api.example], connectors: [{connector: api, tools: [read], routes: ['PUT /a']}]}");
    scene().expect(&[("PUT api.example/a", "hold")]);
    scene()
        .with_claims("tools: [api.read]")
        .expect(&[("PUT api.example/a", "not_granted"), ("PUT api.example/b", "anonymous")]);
}
