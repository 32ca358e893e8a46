//! Unit tests of the decision, and their fixture. Each case is a line of text, and its outcome is one word.

mod anonymous;
mod command_rules;
mod grants;
mod hosts_on_request;
mod incarnations;
mod limits;
mod listed_authority;
mod mcp_servers;
mod named_calls;
mod patterns;
mod permits;
mod pushes;
mod raw_requests;
mod redirects;
mod revocation;
mod rows;
mod scopes;
mod targets;
mod token_narrowing;
mod tokens;

use std::sync::{Arc, LazyLock};

use http::{HeaderMap, HeaderName};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::*;
use crate::config::Document;
use crate::connector::{Catalogue, Connector};
use crate::model::approval::{Approval, ApprovalState};
use crate::model::command_rule::{CommandKey, CommandRule, Subject};
use crate::model::credential::CredentialSource;
use crate::model::host::Origin;
use crate::model::problem::Problems;
use crate::model::refusal::Refusal;
use crate::model::request::{BodyStream, Request};
use crate::model::workspace::{GrantSpec, ToolGrant, Tools, WorkspaceSpec};
use crate::secret::Secret;

/// Stands for the signature of the caller's token.
const SIGNATURE: &str = "s1gn4ture";
/// A body that ends in this character is incomplete: the rest would be streamed.
const INCOMPLETE_MARK: char = '…';
/// A target, as [`forge`] takes it.
const WEB: &str = "'forge:acme/web'";

static CONNECTORS: LazyLock<IndexMap<String, Arc<Connector>>> = LazyLock::new(|| {
    let declarations =
        include_str!("connectors.yaml").split("---\n").chain([include_str!("../../../config/connectors/http.yaml")]);
    let build = |text| {
        let mut problems = Problems::default();
        let mut connector = Connector::build(yaml(text), &mut problems);
        connector.withheld_tools.extend((connector.id == "wiki").then(|| "changed".into()));
        // A customer has entered the host.
        if let Some(value) = connector.host_field.as_ref().and_then(|field| field.parse("acme")) {
            connector = connector.with_host(value, true);
        }
        assert!(problems.0.is_empty(), "{problems}");
        (connector.id.clone(), connector.into())
    };
    declarations.map(build).collect()
});

fn yaml<T: DeserializeOwned>(text: &str) -> T {
    serde_json::from_value(Document::parse("test", text).unwrap().into_typed::<Value>().unwrap()).unwrap()
}

/// An authority with the one workspace `w`, and a caller in it.
struct Fixture {
    authority: Authority,
    caller: Caller,
}

impl Fixture {
    fn new(workspace: &str) -> Self {
        let spec: WorkspaceSpec = yaml(workspace);
        let grants = spec.connectors.iter().map(|own| (own.id().into(), grant(own, &spec).into())).collect();
        let workspace = Workspace {
            id: "w".into(),
            incarnation: Default::default(),
            spec,
            grants,
            in_file: true,
            problems: Vec::new(),
        };
        let claims = Claims { ws: "w".into(), cmd: "c".into(), ..Claims::default() };
        Self {
            authority: Authority {
                connectors: Catalogue::new(&[], CONNECTORS.clone()),
                workspaces: [("w".into(), workspace.into())].into_iter().collect(),
                ..Authority::default()
            },
            caller: Caller { claims, signature: Some(Secret::new(SIGNATURE)) },
        }
    }

    /// A workspace with one grant, which has these YAML keys.
    fn with_grant(keys: &str) -> Self {
        Self::new(&format!("connectors: [{{{keys}}}]"))
    }

    fn with_claims(mut self, claims: &str) -> Self {
        self.caller.claims = yaml(&format!("{{ws: w, cmd: c, exp: 0, {claims}}}"));
        self
    }

    fn workspace(&self) -> &Workspace {
        &self.authority.workspaces["w"]
    }

    fn workspace_mut(&mut self) -> &mut Workspace {
        Arc::make_mut(self.authority.workspaces.get_mut("w").unwrap())
    }

    fn grant(&self) -> &Arc<Grant> {
        &self.workspace().grants[0]
    }

    /// A person's answer for the caller's command.
    fn rule(&self, subject: Subject, is_allowed: bool) -> CommandRule {
        let key = CommandKey::new("w", &self.workspace().incarnation, &self.caller.claims.cmd);
        CommandRule { key, subject, is_allowed, decided_by: "ops".into(), reason: None, expires_at: Timestamp::MAX }
    }

    fn add_rule(&mut self, rule: CommandRule) {
        self.authority.command_rules.update(vec![rule], Timestamp::UNIX_EPOCH);
    }

    #[track_caller]
    fn held(&self, case: &str) -> HeldPermit {
        held(self.decide(case).verdict)
    }

    /// The permit of a held call that a person has approved.
    fn approved(&self, case: &str) -> Permit {
        let approval = Approval { id: "a".into(), state: ApprovalState::Executed, ..Approval::default() };
        self.held(case).release(&approval).unwrap()
    }

    fn decide(&self, case: &str) -> Decision {
        call_request(case).decide(&self.authority, &self.caller)
    }

    fn refusal(&self, case: &str) -> Refusal {
        self.decide(case).verdict.unwrap_err()
    }

    fn sent(&self, case: &str) -> Request {
        self.decide(case).verdict.unwrap().request().clone()
    }

    fn permit(&self, case: &str) -> Permit {
        let Ok(Verdict::Send(permit)) = self.decide(case).verdict else { panic!("{case} is not sent") };
        permit
    }

    /// Routes a raw request as the proxy door does. A call by name is decided directly.
    fn outcome(&self, case: &str) -> &'static str {
        let Self { authority, caller } = self;
        let verdict = match call_request(case) {
            CallRequest::Raw(raw)
                if matches!(classify_request(authority, &caller.claims, &raw), RequestClass::Anonymous) =>
            {
                let permit = decide_anonymous(authority, caller, &raw);
                return permit.map_or_else(|refusal| refusal.code.as_str(), |_| "anonymous");
            }
            request => request.decide(authority, caller).verdict,
        };
        outcome(&verdict)
    }

    #[track_caller]
    fn expect(&self, cases: &[(&str, &str)]) {
        for (case, outcome) in cases {
            assert_eq!(self.outcome(case), *outcome, "{case}");
        }
    }
}

fn outcome(verdict: &Result<Verdict, Refusal>) -> &'static str {
    match verdict {
        Ok(Verdict::Send(_)) => "send",
        Ok(Verdict::Hold(_)) => "hold",
        Ok(Verdict::LookUp(_)) => "lookup",
        Ok(Verdict::ReadPush(_)) => "read push",
        Ok(Verdict::PublicRead(_)) => "public",
        Ok(Verdict::Mock(_)) => "mock",
        Err(refusal) => refusal.code.as_str(),
    }
}

#[track_caller]
fn held(verdict: Result<Verdict, Refusal>) -> HeldPermit {
    let Ok(Verdict::Hold(held)) = verdict else { panic!("not held: {verdict:?}") };
    held
}

#[track_caller]
fn undecided(verdict: Result<Verdict, Refusal>) -> Undecided {
    let Ok(Verdict::LookUp(undecided)) = verdict else { panic!("not looked up: {verdict:?}") };
    *undecided
}

/// An account of `http` is for `open.example`.
fn account(spec: &GrantSpec) -> Account {
    let connector = CONNECTORS[&spec.connector].clone();
    Account {
        reference: spec.reference().unwrap_or("usual").into(),
        actor: None,
        workspace: None,
        saved_at: None,
        hosts: if connector.takes_hosts_from_grant() {
            vec![origin("open.example").pattern()]
        } else {
            connector.hosts.clone()
        },
        auth: connector.auth.clone(),
        connector,
        source: CredentialSource::Resolver,
        fields: Vec::new(),
        version: [0xab; 32],
    }
}

/// The grant has an account unless `credential` is `null` or none is needed.
fn grant(spec: &GrantSpec, workspace: &WorkspaceSpec) -> Grant {
    let connector = CONNECTORS[&spec.connector].clone();
    let binding = match spec.credential {
        Some(None) => AccountBinding::NotConnected,
        None if !connector.auth.needs_credential() => AccountBinding::NoneNeeded,
        _ => AccountBinding::Account(account(spec).into()),
    };
    let terms = |entry: &ToolGrant| {
        let (autonomous, limits) = entry.overrides();
        let limits = limits.unwrap_or(&spec.limits).clone();
        (entry.name().to_string(), Terms { autonomous: autonomous.unwrap_or(spec.autonomous), limits })
    };
    let mut tools: IndexMap<_, _> = match &spec.tools {
        Tools::Listed(listed) => listed.iter().map(terms).collect(),
        Tools::All(_) => [terms(&ToolGrant::Name("*".into()))].into(),
    };
    let siblings = workspace.connectors.iter().filter(|other| other.connector == spec.connector && *other != spec);
    let siblings = siblings.map(|other| other.id().into()).collect();
    Grant { spec: spec.clone(), connector, binding, all_tools: tools.shift_remove("*"), tools, siblings }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn origin(authority: &str) -> Origin {
    Origin::of_authority(true, authority).unwrap()
}

/// Parses `grant.tool ARGUMENTS`, or else a raw request.
fn call_request(case: &str) -> CallRequest {
    let (name, args) = case.split_once(' ').unwrap_or((case, "{}"));
    match name.split_once('.') {
        Some((grant, tool)) => Intent { grant: grant.into(), tool: tool.into(), args: yaml(args) }.into(),
        None => CallRequest::Raw(raw_request(case).into()),
    }
}

/// Parses `METHOD HOST/PATH`, then ` | name: value` for each header, then ` < BODY`.
/// The pseudo-headers `grant` and `redirected` set the fields that a door would.
fn raw_request(case: &str) -> RawRequest {
    let (head, body) = case.split_once(" < ").unwrap_or((case, ""));
    let mut lines = head.split(" | ");
    let (method, url) = lines.next().unwrap().split_once(' ').unwrap();
    let header = |(name, value): (&str, &str)| (HeaderName::try_from(name).unwrap(), value.parse().unwrap());
    let mut headers: HeaderMap = lines.map(|line| header(line.split_once(": ").unwrap())).collect();
    let grant = headers.remove("grant").map(|id| id.to_str().unwrap().into());
    let was_redirected = headers.remove("redirected").is_some();
    let request = Request {
        headers,
        body: body.trim_end_matches(INCOMPLETE_MARK).to_string().into(),
        body_stream: body.ends_with(INCOMPLETE_MARK).then(|| BodyStream::new(None).0),
        ..Request::to_url(method.parse().unwrap(), &Url::parse(&format!("https://{url}")).unwrap()).unwrap()
    };
    RawRequest { request, grant, was_redirected }
}

fn push(repo: &str, name: &str) -> String {
    push_to(&format!("git.example/{repo}"), name)
}

fn push_to(remote: &str, name: &str) -> String {
    let line = format!("{} {} {name}", "0".repeat(40), "a".repeat(40));
    format!("POST {remote}.git/git-receive-pack < {:04x}{line}0000PACK{INCOMPLETE_MARK}", line.len() + 4)
}

/// A grant of every tool of `forge` with these further keys, and a token with these targets.
fn forge(keys: &str, targets: &str) -> Fixture {
    Fixture::with_grant(&format!("connector: forge, tools: '*', {keys}")).with_claims(&format!("targets: [{targets}]"))
}
