//! Unit tests of the decision, and their fixture. Each case is a line of text, and its outcome is one word.

mod anonymous;
mod grants;
mod listed;
mod named;
mod narrowed;
mod own;
mod patterns;
mod servers;
mod tokens;

use std::sync::{Arc, LazyLock};

use http::{HeaderMap, HeaderName};
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::*;
use crate::config::Document;
use crate::connector::{Connector, Request, Rest};
use crate::model::credential::Source;
use crate::model::host::Origin;
use crate::model::problem::Problems;
use crate::model::refusal::Refusal;
use crate::model::workspace::{GrantSpec, ToolGrant, Tools, WorkspaceSpec};
use crate::secret::Secret;

/// Stands for the signature of the caller's token.
const SIGNATURE: &str = "s1gn4ture";
/// A body that ends in this character is incomplete: the rest would be streamed.
const MORE: char = '…';

static CONNECTORS: LazyLock<IndexMap<String, Arc<Connector>>> = LazyLock::new(|| {
    let declarations =
        include_str!("connectors.yaml").split("---\n").chain([include_str!("../../../config/connectors/http.yaml")]);
    let build = |text| {
        let mut problems = Problems::default();
        let mut connector = Connector::build(yaml(text), &mut problems);
        connector.withheld.extend(connector.mcp.is_some().then(|| "changed".into()));
        assert!(problems.0.is_empty(), "{problems}");
        (connector.id.clone(), connector.into())
    };
    declarations.map(build).collect()
});

fn yaml<T: DeserializeOwned>(text: &str) -> T {
    serde_json::from_value(Document::parse("test", text).unwrap().into_typed::<Value>().unwrap()).unwrap()
}

/// An authority with the one workspace `w`, and a caller in it.
struct Scene {
    authority: Authority,
    caller: Caller,
}

impl Scene {
    fn new(workspace: &str) -> Self {
        let spec: WorkspaceSpec = yaml(workspace);
        let grants = spec.connectors.iter().map(|spec| (spec.id().into(), grant(spec).into())).collect();
        let workspace =
            Workspace { id: "w".into(), life: Default::default(), spec, grants, in_file: true, faults: Vec::new() };
        let claims = Claims { ws: "w".into(), cmd: "c".into(), ..Claims::default() };
        Self {
            authority: Authority { workspaces: [("w".into(), workspace.into())].into(), ..Authority::default() },
            caller: Caller { claims, signature: Some(Secret::new(SIGNATURE)) },
        }
    }

    /// A workspace with one grant, which has these YAML keys.
    fn granting(keys: &str) -> Self {
        Self::new(&format!("connectors: [{{{keys}}}]"))
    }

    fn claiming(mut self, claims: &str) -> Self {
        self.caller.claims = yaml(&format!("{{ws: w, cmd: c, exp: 0, {claims}}}"));
        self
    }

    fn workspace(&self) -> &Workspace {
        &self.authority.workspaces[0]
    }

    fn grant(&self) -> &Grant {
        &self.workspace().grants[0]
    }

    fn decide(&self, case: &str) -> Decision {
        ask(case).decide(&self.authority, &self.caller)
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
        let verdict = match ask(case) {
            Ask::Own(arrival) if matches!(way(authority, &caller.claims, &arrival), Way::Anonymous) => {
                let permit = decide_anonymous(authority, caller, &arrival);
                return permit.map_or_else(|refusal| refusal.code.as_str(), |_| "anonymous");
            }
            ask => ask.decide(authority, caller).verdict,
        };
        match verdict {
            Ok(Verdict::Send(_)) => "send",
            Ok(Verdict::Hold(_)) => "hold",
            Ok(Verdict::Mock(_)) => "mock",
            Err(refusal) => refusal.code.as_str(),
        }
    }

    #[track_caller]
    fn expect(&self, cases: &[(&str, &str)]) {
        for (case, outcome) in cases {
            assert_eq!(self.outcome(case), *outcome, "{case}");
        }
    }
}

/// The grant has an account unless `credential` is `null` or none is needed. An `http` account is for `open.example`.
fn grant(spec: &GrantSpec) -> Grant {
    let connector = CONNECTORS[&spec.connector].clone();
    let account = Account {
        reference: spec.reference().unwrap_or("usual").into(),
        connector: connector.clone(),
        actor: None,
        hosts: if connector.is_open() { vec![origin("open.example").pattern()] } else { connector.hosts.clone() },
        auth: connector.auth.clone(),
        source: Source::Resolver,
        fields: Vec::new(),
        version: [0xab; 32],
    };
    let link = match spec.credential {
        Some(None) => Link::NotConnected,
        None if !connector.auth.needs_credential() => Link::NoneNeeded,
        _ => Link::Account(account.into()),
    };
    let terms = |entry: &ToolGrant| {
        let (autonomous, limits) = entry.own_terms();
        let limits = limits.unwrap_or(&spec.limits).clone();
        (entry.name().to_string(), Terms { autonomous: autonomous.unwrap_or(spec.autonomous), limits })
    };
    let mut tools: IndexMap<_, _> = match &spec.tools {
        Tools::Listed(listed) => listed.iter().map(terms).collect(),
        Tools::All(_) => [terms(&ToolGrant::Name("*".into()))].into(),
    };
    Grant { spec: spec.clone(), connector, link, all_tools: tools.shift_remove("*"), tools }
}

fn origin(authority: &str) -> Origin {
    Origin::of_authority(true, authority).unwrap()
}

/// Parses `grant.tool ARGUMENTS`, or else a raw request.
fn ask(case: &str) -> Ask {
    let (name, args) = case.split_once(' ').unwrap_or((case, "{}"));
    match name.split_once('.') {
        Some((grant, tool)) => Intent { grant: grant.into(), tool: tool.into(), args: yaml(args) }.into(),
        None => Ask::Own(arrival(case).into()),
    }
}

/// Parses `METHOD HOST/PATH`, then ` | name: value` for each header, then ` < BODY`.
/// The pseudo-headers `grant` and `redirected` set the fields that a door would.
fn arrival(case: &str) -> Arrival {
    let (head, body) = case.split_once(" < ").unwrap_or((case, ""));
    let mut lines = head.split(" | ");
    let (method, url) = lines.next().unwrap().split_once(' ').unwrap();
    let header = |(name, value): (&str, &str)| (HeaderName::try_from(name).unwrap(), value.parse().unwrap());
    let mut headers: HeaderMap = lines.map(|line| header(line.split_once(": ").unwrap())).collect();
    let grant = headers.remove("grant").map(|id| id.to_str().unwrap().into());
    let was_redirected = headers.remove("redirected").is_some();
    let request = Request {
        headers,
        body: body.trim_end_matches(MORE).to_string().into(),
        rest: body.ends_with(MORE).then(|| Rest::new(None).0),
        ..Request::to_url(method.parse().unwrap(), &Url::parse(&format!("https://{url}")).unwrap()).unwrap()
    };
    Arrival { request, grant, was_redirected }
}

fn push(repo: &str, name: &str) -> String {
    let line = format!("{} {} {name}", "0".repeat(40), "a".repeat(40));
    format!("POST git.example/{repo}.git/git-receive-pack < {:04x}{line}0000PACK{MORE}", line.len() + 4)
}
