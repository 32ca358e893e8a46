//! Input: a line with a grant's `autonomous` and a token's targets, separated by spaces, and then a call. That is
//! `TOOL ARGUMENTS`, or a guest's own request as `guest_request` takes it.
//!
//! The request that would be sent is read as an upstream would read it, and the rule of docs/hosting/targets.md is
//! applied to that reading.
#![no_main]

use std::sync::{Arc, LazyLock};

use http::StatusCode;
use keyhatch_fuzz::connector::{Catalogue, Connector};
use keyhatch_fuzz::model::autonomy::Autonomy;
use keyhatch_fuzz::model::request::Request;
use keyhatch_fuzz::model::workspace::GrantSpec;
use keyhatch_fuzz::oracle::{assert_safe_to_print, check, decoded_segments, guest_request};
use keyhatch_fuzz::policy::{
    AccountBinding, Authority, CallRequest, Caller, Claims, Grant, HoldReason, Intent, RawRequest, Terms, Verdict,
    Workspace, find_tool,
};
use keyhatch_fuzz::search::can_find_more;
use serde_json::{Value, json};

const DECLARATION: &str = "
schema: 1
id: api
hosts: [api.example]
targets:
  repo: { value: '{owner}/{repo}', ignore_case: true, pattern: '^[^/]+/[^/]+$' }
  room: { value: '{room}', pattern: '^C' }
  mention: { value: '{text}', find: '@[a-z]+', pattern: '^@' }
search: { qualifier: repo, value: '{owner}/{repo}', wider: [org], groups_when: { advanced: ['true'] } }
tools:
  - { name: me, method: GET, url: 'https://api.example/me', targets: none }
  - { name: all, method: GET, url: 'https://api.example/all', targets: unknown, input: &room { properties: { room: &text { type: string } } } }
  - { name: history, method: GET, url: 'https://api.example/history', input: *room }
  - { name: read, method: GET, url: &url 'https://api.example/repos/{owner}/{repo}', input: &repo { properties: { owner: *text, repo: *text } } }
  - { name: drop, method: DELETE, url: *url, input: *repo }
  - { name: stars, method: GET, url: 'https://api.example/stars', input: *repo }
  - name: find
    method: GET
    url: https://api.example/search
    input: { properties: { q: *text, advanced: *text } }
    targets: { search: q }
  - name: post
    method: POST
    url: https://api.example/post
    input: { properties: { room: { type: array, items: *text }, text: *text, notify: { type: boolean, default: false } } }
    routine: { when: { properties: { notify: { const: false } }, required: [notify] } }
  - name: pull
    method: POST
    url: https://api.example/repos/{owner}/{repo}/pulls
    input: { properties: { owner: *text, repo: *text, head: *text, branch: *text } }
    other_targets: { head: { before: ':', unless: '{owner}' } }
    routine: { checks: [{ tool: read, at: /default_branch, is_not: '{branch}' }] }
";
static API: LazyLock<Arc<Connector>> = LazyLock::new(|| check(DECLARATION).unwrap().into());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some(end) = memchr::memchr(b'\n', data) else { return };
    let (Ok(first), call) = (str::from_utf8(&data[..end]), &data[end + 1..]) else { return };
    let mut words = first.split(' ');
    let Some(autonomy) = words.next().and_then(Autonomy::named) else { return };
    let (authority, mut targets) = (authority(autonomy), Vec::from_iter(words.map(String::from)));
    for entry in &targets {
        match authority.workspaces["w"].check_target(entry) {
            Ok(()) => assert!(claims(std::slice::from_ref(entry)).check_targets(&authority).is_ok()),
            Err(message) => assert_safe_to_print(&message),
        }
    }
    let token = claims(&targets);
    let is_known = |entry: &String| ["api:", "work:", "home:"].iter().any(|name| entry.starts_with(name));
    if token.check_targets(&authority).is_err() {
        return assert!(!targets.iter().all(|entry| is_known(entry) && entry.find(':') != Some(entry.len() - 1)));
    }
    assert!(targets.iter().all(is_known));

    let Some((tool, verdict)) = decide(&authority, &token, call) else { return };
    let callable = find_tool(&authority, &token, "work", &tool).unwrap();
    let named = Vec::from_iter(targets.iter().filter_map(|it| it.strip_prefix("api:").or(it.strip_prefix("work:"))));
    let (upstream, writes) = (Upstream::receive(verdict.request()), verdict.request().method != "GET");
    let is_within = targets.is_empty() || upstream.stays_within(&named);
    let may_write = match autonomy {
        Autonomy::No => false,
        Autonomy::Targets => !targets.is_empty() && upstream.is_routine(),
        Autonomy::Yes => true,
    };
    let reason = match &verdict {
        Verdict::Send(_) => {
            assert!(is_within && (!writes || may_write), "{upstream:?}");
            return assert!(!callable.needs_approval(&token), "it is listed as one that always waits");
        }
        Verdict::Hold(held) => held.reason().unwrap(),
        other => panic!("{other:?}"),
    };
    assert!(callable.may_need_approval(&token), "it is listed as one that never waits");
    assert_safe_to_print(&reason.to_string());
    assert!(if reason.is_outside_targets() { !targets.is_empty() } else { is_within && writes });

    // A person who adds the target that the reason names is not asked about it again.
    if let HoldReason::OutsideTargets(value) = reason {
        assert!(!named.contains(&value.as_str()));
        targets.push(format!("api:{value}"));
        let (_, verdict) = decide(&authority, &claims(&targets), call).unwrap();
        assert!(!matches!(verdict, Verdict::Hold(held) if held.reason() == Some(reason)));
    }
});

/// The workspace has two grants of the connector. Calls are made with `work`.
fn authority(autonomous: Autonomy) -> Authority {
    let grant = |(id, sibling): (&str, &str)| {
        let grant = Grant {
            spec: GrantSpec { id: Some(id.into()), autonomous, ..GrantSpec::unconnected("api") },
            connector: API.clone(),
            binding: AccountBinding::NoneNeeded,
            all_tools: Some(Terms { autonomous, limits: Default::default() }),
            tools: Default::default(),
            siblings: vec![sibling.into()],
        };
        (id.to_string(), Arc::new(grant))
    };
    let workspace = Workspace {
        id: "w".into(),
        incarnation: Default::default(),
        spec: serde_json::from_str("{}").unwrap(),
        grants: [("work", "home"), ("home", "work")].map(grant).into(),
        in_file: true,
        problems: Vec::new(),
    };
    let connectors = Catalogue::new(&[], [("api".into(), API.clone())].into());
    Authority { connectors, workspaces: [("w".into(), workspace.into())].into_iter().collect(), ..Authority::default() }
}

fn claims(targets: &[String]) -> Claims {
    Claims { ws: "w".into(), cmd: "c".into(), targets: Some(targets.into()), ..Claims::default() }
}

/// Returns the tool's name and the verdict, unless the call is refused.
fn decide(authority: &Authority, claims: &Claims, call: &[u8]) -> Option<(String, Verdict)> {
    let request = match guest_request("api.example", call) {
        Some(request) => {
            CallRequest::Raw(RawRequest { request, grant: Some("work".into()), was_redirected: false }.into())
        }
        None => {
            let (tool, args) = str::from_utf8(call).ok()?.split_once(' ')?;
            let args = Value::Object(serde_json::from_str(args).ok()?);
            Intent { grant: "work".into(), tool: tool.into(), args }.into()
        }
    };
    let decision = request.decide(authority, &Caller { claims: claims.clone(), signature: None });
    let verdict = match decision.verdict.ok()? {
        Verdict::LookUp(undecided) => {
            let [lookup] = undecided.lookups() else { panic!("{undecided:?}") };
            assert_eq!(
                decoded_segments(&lookup.permit.request().path),
                decoded_segments(&undecided.request().path)[..3]
            );
            undecided.decide(claims, &[(StatusCode::OK, json!({"default_branch": "main"}))]).unwrap()
        }
        verdict => verdict,
    };
    Some((decision.tool.unwrap().name.clone(), verdict))
}

/// As careless as a server can be: it decodes the path, and takes a value from the query and the body alike.
#[derive(Debug)]
struct Upstream {
    path: Vec<String>,
    values: Vec<(String, String)>,
}

impl Upstream {
    fn receive(request: &Request) -> Self {
        let form = |bytes: &[u8]| Vec::from_iter(url::form_urlencoded::parse(bytes).into_owned());
        let mut values = form(request.query.as_str().as_bytes());
        match serde_json::from_slice(&request.body) {
            Ok(Value::Object(fields)) => {
                for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
                    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
                    values.extend(items.map(|it| (name.clone(), it.as_str().map_or(it.to_string(), String::from))));
                }
            }
            _ => values.extend(form(&request.body)),
        }
        let path = decoded_segments(&request.path).iter().map(|it| String::from_utf8_lossy(it).into()).collect();
        Self { path, values }
    }

    fn all(&self, name: &str) -> Vec<&str> {
        let given = self.values.iter().filter(|(key, _)| key.split('[').next() == Some(name));
        given.map(|(_, value)| value.as_str()).collect()
    }

    /// Whether there is a value of this name, and each one passes.
    fn each(&self, name: &str, passes: impl Fn(&str) -> bool) -> bool {
        !self.all(name).is_empty() && self.all(name).into_iter().all(passes)
    }

    fn stays_within(&self, named: &[&str]) -> bool {
        let is_named = |repo: &str| named.iter().any(|name| name.eq_ignore_ascii_case(repo));
        let is_repo = |owner: &str, repo: &str| {
            !owner.contains('/') && !repo.contains('/') && is_named(&format!("{owner}/{repo}"))
        };
        let texts = self.all("text").into_iter();
        let mut mentions = texts
            .flat_map(|text| text.split('@').skip(1))
            .filter_map(|after| after.split(|c: char| !c.is_ascii_lowercase()).next().filter(|name| !name.is_empty()));
        match Vec::from_iter(self.path.iter().map(String::as_str))[..] {
            ["me"] => true,
            ["history" | "post"] => {
                self.each("room", |room| named.contains(&room))
                    && mentions.all(|name| named.contains(&format!("@{name}").as_str()))
            }
            ["stars"] => self.each("owner", |owner| self.each("repo", |repo| is_repo(owner, repo))),
            ["search"] => self.each("q", |search| !can_find_more(search, &is_named)),
            ["repos", owner, repo, ..] => {
                let mut forks = self.all("head").into_iter().filter_map(|head| head.split_once(':'));
                is_repo(owner, repo) && forks.all(|(fork, _)| owner.contains(':') || fork.eq_ignore_ascii_case(owner))
            }
            _ => false,
        }
    }

    /// Its own default is to notify.
    fn is_routine(&self) -> bool {
        match self.path.last().map(String::as_str) {
            Some("post") if self.path.len() == 1 => self.each("notify", |notify| notify == "false"),
            Some("pulls") if self.path.len() == 4 => self.each("branch", |branch| !branch.eq_ignore_ascii_case("main")),
            _ => false,
        }
    }
}
