//! Workspace and grant definitions, as written in the config file and the admin API.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::autonomy::Autonomy;
use super::host::{HostPattern, Origin};
use super::host_list::{HostList, HostOrList};
use super::notation::{Method, Rate, Scalar};
use super::published_port::PublishedPort;
use super::request::Request;
use super::route::{Route, method_covers};
use super::value_rule::{self, Patterns, ValueRule};

/// An actor, its grants, and the hosts that it may reach with no credential.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceSpec {
    /// The user on whose behalf the agent works.
    #[serde(default)]
    pub actor: Option<String>,
    /// What the agent is for, in plain words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    /// Hosts reachable with no credential.
    #[serde(default)]
    pub allow: Vec<Allow>,
    /// The grants.
    #[serde(default)]
    pub connectors: Vec<GrantSpec>,
    /// What `keyhatch run` gives the command beyond its defaults. Only in the configuration file.
    #[serde(default, skip_serializing_if = "SandboxSpec::is_empty")]
    pub sandbox: SandboxSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSpec {
    /// The names of variables to pass although they look like secrets.
    pub env: Vec<String>,
    /// Files and folders that the command may read.
    pub expose: Vec<String>,
    /// Files and folders that the command may read and write.
    pub write: Vec<String>,
    /// Ports of the sandbox that the user's browser may reach.
    pub publish: Vec<PublishedPort>,
}

impl SandboxSpec {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum Allow {
    Host(HostOrList),
    Limited {
        host: HostPattern,
        #[serde(default)]
        methods: Option<Vec<Method>>,
    },
}

impl Allow {
    pub fn hosts(&self) -> impl Iterator<Item = &HostPattern> {
        let (named, limited) = match self {
            Self::Host(named) => (Some(named), None),
            Self::Limited { host, .. } => (None, Some(host)),
        };
        named.into_iter().flat_map(HostOrList::hosts).chain(limited)
    }

    pub fn list(&self) -> Option<&'static HostList> {
        if let Self::Host(HostOrList::List(_, list)) = self { Some(*list) } else { None }
    }

    /// With no port, an entry means 443 and 80.
    pub fn admits(&self, origin: &Origin) -> bool {
        self.hosts().any(|host| host.admits_web(origin))
    }

    pub fn admits_request(&self, request: &Request) -> bool {
        let covers = |own: &Method| !request.is_upgrade() && method_covers(&own.0, &request.method);
        match self.list() {
            Some(list) => list.admits(request),
            None => self.admits(&request.origin) && self.methods().is_none_or(|own| own.iter().any(covers)),
        }
    }

    /// Whether it allows every request to its host, so that none has to be read.
    pub fn is_unlimited(&self) -> bool {
        self.list().is_none() && self.methods().is_none()
    }

    pub fn methods(&self) -> Option<&[Method]> {
        if let Self::Limited { methods, .. } = self { methods.as_deref() } else { None }
    }
}

impl std::fmt::Display for Allow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Host(named @ HostOrList::List(_, list)) => {
                let hosts = Vec::from_iter(named.hosts().map(HostPattern::to_string)).join(", ");
                write!(f, "{named} ({hosts}; {})", list.note)
            }
            Self::Host(host) => write!(f, "{host}"),
            Self::Limited { host, methods: None } => write!(f, "{host}"),
            Self::Limited { host, methods: Some(methods) } => {
                write!(f, "{host} ({})", Vec::from_iter(methods.iter().map(Method::to_string)).join(", "))
            }
        }
    }
}

/// One connector attached to a workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GrantSpec {
    pub connector: String,
    /// The name that the guest uses for this grant. Default: the connector's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The credential's reference, or `null` for a grant that is not connected yet.
    #[serde(default, deserialize_with = "deserialize_present", skip_serializing_if = "Option::is_none")]
    pub credential: Option<Option<String>>,
    /// Whether writes are sent without a person's approval. `targets`: routine ones within the token's targets.
    #[serde(default)]
    pub autonomous: Autonomy,
    /// Limits on arguments, or on their fields as in `metadata.team`: a pattern in which `*` matches any text, a list
    /// of patterns, or bounds and exceptions.
    #[serde(default, rename = "where", skip_serializing_if = "IndexMap::is_empty")]
    pub limits: Where,
    /// The granted tools, or `"*"` for every declared tool.
    pub tools: Tools,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// The maximum number of calls per command on this grant, counted separately from the command's own ceiling.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_calls: Option<u64>,
    /// The hosts that this grant may call. Only for a connector that declares none, such as `http`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<HostPattern>,
    /// Allowed requests that no tool describes, such as `GET /repos/acme/**`. Cannot be combined with `where`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<Route>,
}

impl GrantSpec {
    /// Builds a grant with no tools, credential or limits.
    pub fn unconnected(connector: &str) -> Self {
        Self {
            connector: connector.into(),
            id: None,
            credential: Some(None),
            autonomous: Autonomy::No,
            limits: Where::new(),
            tools: Tools::Listed(Vec::new()),
            rate: None,
            max_calls: None,
            hosts: Vec::new(),
            routes: Vec::new(),
        }
    }

    pub fn reference(&self) -> Option<&str> {
        self.credential.as_ref()?.as_deref()
    }

    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or(&self.connector)
    }

    /// Whether a target that starts with `name` is for this grant.
    pub fn is_called(&self, name: &str) -> bool {
        name == self.connector || name == self.id()
    }
}

/// Distinguishes a key that is `null` from one that is absent.
fn deserialize_present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Tools {
    Listed(Vec<ToolGrant>),
    All(Star),
}

impl Tools {
    /// Replaces `"*"` with the `declared` tools, which inherit its settings.
    pub fn expand_wildcard<'a>(&self, declared: impl Iterator<Item = &'a String>) -> Vec<ToolGrant> {
        let Self::Listed(listed) = self else { return declared.cloned().map(ToolGrant::Name).collect() };
        let mut named: IndexMap<&str, ToolGrant> = listed.iter().map(|entry| (entry.name(), entry.clone())).collect();
        if let Some(star) = named.shift_remove("*") {
            for tool in declared {
                let mut entry = star.clone();
                let (ToolGrant::Name(name) | ToolGrant::Detailed { name, .. }) = &mut entry;
                name.clone_from(tool);
                named.entry(tool).or_insert(entry);
            }
        }
        named.into_values().collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Star {
    #[serde(rename = "*")]
    Star,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum ToolGrant {
    Name(String),
    Detailed {
        name: String,
        /// Overrides the grant's setting for this tool.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        autonomous: Option<Autonomy>,
        /// Overrides the grant's setting for this tool.
        #[serde(default, rename = "where", skip_serializing_if = "Option::is_none")]
        limits: Option<Where>,
    },
}

impl ToolGrant {
    pub fn name(&self) -> &str {
        let (Self::Name(name) | Self::Detailed { name, .. }) = self;
        name
    }

    /// The tool's overrides of the grant's `autonomous` and `where`.
    pub fn overrides(&self) -> (Option<Autonomy>, Option<&Where>) {
        match self {
            Self::Name(_) => (None, None),
            Self::Detailed { autonomous, limits, .. } => (*autonomous, limits.as_ref()),
        }
    }
}

pub type Where = IndexMap<String, Alternatives>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Alternatives {
    One(Scalar),
    Any(Vec<Scalar>),
    Rule(ValueRule),
}

impl Alternatives {
    /// The patterns of which a value must match one, unless [`Self::has_no_patterns`].
    pub fn patterns(&self) -> &[Scalar] {
        match self {
            Self::One(pattern) => std::slice::from_ref(pattern),
            Self::Any(patterns) => patterns,
            Self::Rule(rule) => rule.is.as_ref().map_or(&[], Patterns::as_slice),
        }
    }

    /// Whether it has only bounds or exceptions, and so does not list what it allows.
    pub fn has_no_patterns(&self) -> bool {
        self.rule().is_some_and(|rule| rule.is.is_none())
    }

    pub fn exceptions(&self) -> &[Scalar] {
        self.rule().and_then(|rule| rule.not.as_ref()).map_or(&[], Patterns::as_slice)
    }

    pub fn rule(&self) -> Option<&ValueRule> {
        if let Self::Rule(rule) = self { Some(rule) } else { None }
    }

    pub fn allows_nothing(&self) -> bool {
        self.rule().map_or(self.patterns().is_empty(), |rule| rule.error().is_some())
    }

    /// Whether it plainly allows every value that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let is_subset = |some: &[Scalar], all: &[Scalar]| some.iter().all(|one| all.contains(one));
        !self.allows_nothing()
            && (self.has_no_patterns() || !other.has_no_patterns() && is_subset(other.patterns(), self.patterns()))
            && is_subset(self.exceptions(), other.exceptions())
            && self.rule().is_none_or(|rule| rule.bounds_cover(other.rule().unwrap_or(&ValueRule::default())))
    }
}

/// Gives the shortest form.
impl From<ValueRule> for Alternatives {
    fn from(rule: ValueRule) -> Self {
        match rule {
            ValueRule { is: Some(Patterns::One(only)), not: None, min: None, max: None } => Self::One(only),
            ValueRule { is, not: None, min: None, max: None } => {
                Self::Any(is.iter().flat_map(Patterns::as_slice).cloned().collect())
            }
            rule => Self::Rule(rule),
        }
    }
}

impl std::fmt::Display for Alternatives {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.rule().map_or_else(|| value_rule::join(self.patterns()), ValueRule::to_string))
    }
}

/// What a command may do with its grants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Mode {
    /// Calls are sent.
    #[default]
    Live,
    /// Mutating tools are refused.
    #[serde(alias = "discard")]
    #[value(alias = "discard", alias = "read-only")]
    ReadOnly,
    /// Calls are checked and answered from examples; nothing is sent.
    Mock,
}

impl Mode {
    /// The notice about this mode that is shown to a model.
    pub fn note(self) -> Option<&'static str> {
        match self {
            Self::Live => None,
            Self::ReadOnly => Some("This command is read-only: tools that write are refused."),
            Self::Mock => Some("This command is in mock mode: responses are examples, and nothing is sent."),
        }
    }
}
