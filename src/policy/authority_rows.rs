//! A workspace's permissions as table rows, with the labels that the CLI, the API, the CSV and the console share.

use http::Method;
use schemars::JsonSchema;
use serde::Serialize;

use super::authority_snapshot::{AuthoritySnapshot, GrantSnapshot, Protocol, ToolSnapshot};
use super::{Authority, Workspace, account_version};
use crate::connector::Kind;
use crate::model::autonomy::Autonomy;
use crate::model::command_rule::{Subject, ToolRule};
use crate::model::host_template::HostTemplate;
use crate::model::notation::Rate;
use crate::model::route::{Route, is_get_or_head};
use crate::model::workspace::{Allow, Where};

/// One thing that a workspace may do.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Power {
    pub workspace: String,
    pub actor: Option<String>,
    #[serde(rename = "type")]
    pub power_type: PowerType,
    pub grant: Option<String>,
    pub connector: Option<String>,
    /// The name of a tool or an opt-in. For a route it is `route`, as in the records.
    pub tool: Option<String>,
    pub route: Option<Route>,
    pub protocol: Option<Protocol>,
    /// For a route, the most destructive kind that its method allows.
    pub kind: Option<Kind>,
    pub mutating: bool,
    /// `targets` if only its routine calls within a token's targets go without approval.
    pub autonomous: Autonomy,
    #[serde(rename = "where")]
    pub limits: Where,
    pub credential: Option<String>,
    /// Whether its grant has an account or needs none.
    pub active: bool,
    pub hosts: Vec<String>,
    pub rate: Option<Rate>,
    pub max_calls: Option<u64>,
    pub allow: Option<Allow>,
    /// Set if a person allowed it for this command alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// With `command`: the targets on which its reads or routine writes need no approval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// Anything that it allows which is not obvious from its name.
    pub note: Option<&'static str>,
    /// Whether the agent picks the URL, so that only `hosts` says where it goes.
    #[serde(skip)]
    pub picks_url: bool,
    /// Whether its credential picks the host, so that its connector's name does not say where it goes.
    #[serde(skip)]
    pub has_host_field: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PowerType {
    #[default]
    Tool,
    /// A tool of an MCP server that has not listed its tools yet. `*` stands for all that it will list.
    Undiscovered,
    Route,
    /// A further use of the grant's tools.
    OptIn,
    /// The hosts that the grant's responses may redirect to. No credential goes there.
    Download,
    /// An entry of `allow`.
    Allow,
}

impl AuthoritySnapshot {
    pub fn rows(&self, workspace: &str) -> Vec<Power> {
        let rows = self.grants.iter().flat_map(GrantSnapshot::rows).chain(self.allow.iter().map(Power::from_allow));
        rows.map(|row| Power { workspace: workspace.into(), actor: self.actor.clone(), ..row }).collect()
    }
}

impl Authority {
    /// What a person has allowed for one of the workspace's commands.
    pub fn command_rows(&self, workspace: &Workspace) -> Vec<Power> {
        let allowed = self.command_rules.of_workspace(workspace).filter(|rule| rule.is_allowed);
        let rows = allowed.filter_map(|rule| {
            let row = match &rule.subject {
                Subject::Host(entry) => Power::from_allow(entry),
                Subject::Tool(allowed) => Power::from_tool_rule(allowed, workspace)?,
            };
            let (actor, command) = (workspace.spec.actor.clone(), Some(rule.key.command.clone()));
            Some(Power { workspace: workspace.id.clone(), actor, command, ..row })
        });
        rows.collect()
    }
}

impl GrantSnapshot {
    /// Leaves `workspace` and `actor` empty in each row.
    pub fn rows(&self) -> Vec<Power> {
        let tools = self.tools.iter().map(|tool| self.tool_row(tool));
        let undiscovered = self.undiscovered.iter().map(|tool| Power {
            power_type: PowerType::Undiscovered,
            note: Some("as soon as the server lists its tools"),
            ..self.tool_row(tool)
        });
        let routes = self.routes.iter().map(|route| self.route_row(route));
        let opt_ins = self.opt_ins.iter().map(|name| Power { tool: Some(name.clone()), ..self.row(PowerType::OptIn) });
        let mut rows: Vec<_> = tools.chain(undiscovered).chain(routes).chain(opt_ins).collect();
        // A download host is reachable only from a granted call's response, so it needs at least one other row.
        if self.active && !rows.is_empty() && !self.download_hosts.is_empty() {
            rows.push(Power {
                credential: None,
                hosts: host_names(&self.download_hosts),
                picks_url: true,
                note: Some("only where a response redirects or links"),
                ..self.row(PowerType::Download)
            });
        }
        rows
    }

    fn tool_row(&self, ToolSnapshot { tool, kind, autonomous, limits, protocol, confined }: &ToolSnapshot) -> Power {
        Power {
            tool: Some(tool.clone()),
            protocol: *protocol,
            kind: Some(*kind),
            mutating: kind.is_mutating(),
            autonomous: *autonomous,
            limits: limits.clone(),
            picks_url: self.hosts_from_grant,
            note: match (protocol, kind.is_mutating()) {
                (Some(Protocol::Git), true) => Some("a push, which can also force or delete a ref"),
                (Some(Protocol::Graphql), _) if *confined => Some("only the GraphQL fields that its connector lists"),
                (None, _) if *confined => Some("only a search that its own qualifiers confine"),
                (Some(Protocol::Graphql), false) => Some("any GraphQL query that the credential may make"),
                (Some(Protocol::Websocket), _) => Some("a WebSocket, whose messages are not checked"),
                _ => None,
            },
            ..self.row(PowerType::Tool)
        }
    }

    fn route_row(&self, route: &Route) -> Power {
        let kind = match route.method() {
            None | Some(&Method::DELETE) => Kind::Delete,
            Some(method) if is_get_or_head(method) => Kind::Read,
            Some(_) => Kind::Write,
        };
        let is_unknown = kind.is_mutating() && self.routes_autonomous.is_none();
        Power {
            tool: Some("route".into()),
            route: Some(route.clone()),
            kind: Some(kind),
            mutating: kind.is_mutating(),
            // If the history does not say, assume autonomous: a view must never show less than was allowed.
            autonomous: self.routes_autonomous.unwrap_or(is_unknown).into(),
            picks_url: true,
            note: is_unknown.then_some("the history does not say whether it needed approval"),
            ..self.row(PowerType::Route)
        }
    }

    fn row(&self, power_type: PowerType) -> Power {
        Power {
            power_type,
            grant: Some(self.grant.clone()),
            connector: Some(self.connector.clone()),
            credential: self.credential.clone(),
            active: self.active,
            hosts: host_names(&self.hosts),
            has_host_field: self.has_host_field,
            rate: self.rate,
            max_calls: self.max_calls,
            ..Power::default()
        }
    }
}

impl Power {
    /// A write without a credential never needs approval, so it counts as autonomous.
    fn from_allow(entry: &Allow) -> Self {
        let (power_type, allow) = (PowerType::Allow, Some(entry.clone()));
        if let Some(list) = entry.list() {
            let (hosts, note) = (entry.hosts().map(ToString::to_string).collect(), Some(list.note.as_str()));
            return Self { power_type, allow, hosts, note, picks_url: true, active: true, ..Self::default() };
        }
        let mutating = entry.methods().is_none_or(|methods| methods.iter().any(|method| !is_get_or_head(&method.0)));
        Self { power_type, allow, mutating, autonomous: mutating.into(), active: true, ..Self::default() }
    }

    /// `None` if the grant no longer has the tool or the account.
    fn from_tool_rule(rule: &ToolRule, workspace: &Workspace) -> Option<Self> {
        workspace.grants.get(&rule.grant).filter(|grant| account_version(grant) == rule.account)?;
        let grant = workspace.authority_snapshot().grants.into_iter().find(|grant| grant.grant == rule.grant)?;
        let row = grant.tool_row(grant.tools.iter().find(|tool| tool.tool == rule.tool)?);
        let autonomous = if rule.mutating { Autonomy::Targets } else { Autonomy::No };
        Some(Self { mutating: rule.mutating, autonomous, targets: rule.targets.clone(), note: None, ..row })
    }

    /// Whether it can change something without a person's approval.
    pub fn writes_unseen(&self) -> bool {
        self.mutating && self.autonomous.is_any()
    }

    /// A label such as `get_issue` or `route GET /repos/**`. Empty for an entry of `allow`.
    pub fn operation(&self) -> String {
        match &self.route {
            Some(route) => format!("route {route}"),
            None if self.power_type == PowerType::Download => "downloads".into(),
            None => self.tool.clone().unwrap_or_default(),
        }
    }

    /// A label for the access that it gives once its grant is active.
    pub fn access(&self) -> &'static str {
        match self.power_type {
            PowerType::Allow | PowerType::Download => "no credential",
            PowerType::OptIn => "opt-in",
            _ if !self.mutating => "reads",
            _ => match self.autonomous {
                Autonomy::No => "writes with approval",
                Autonomy::Targets => "writes within targets",
                Autonomy::Yes => "writes",
            },
        }
    }

    /// The name of its `kind`, or else of the row's type.
    pub fn kind_name(&self) -> &'static str {
        match self.power_type {
            PowerType::OptIn => "opt_in",
            PowerType::Download => "download",
            _ => self.kind.map_or("host", Kind::as_str),
        }
    }

    /// Describes its scope apart from `where`: its hosts, if the agent or the credential picks them, and its note.
    pub fn extent(&self) -> Option<String> {
        let hosts = (self.picks_url || self.has_host_field).then(|| format!("on {}", self.hosts.join(", ")));
        let targets = (!self.targets.is_empty()).then(|| format!("on {}, with no approval; ", self.targets.join(", ")));
        let command =
            self.command.as_ref().map(|command| format!("{}only for command {command}", targets.unwrap_or_default()));
        hosts
            .into_iter()
            .chain(self.note.map(String::from))
            .chain(command)
            .reduce(|hosts, note| format!("{hosts}; {note}"))
    }
}

fn host_names(hosts: &[HostTemplate]) -> Vec<String> {
    hosts.iter().map(ToString::to_string).collect()
}
