//! The configuration file's types. Their doc comments become descriptions in the published JSON Schema.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::network::{CaFiles, ParentProxy, TlsSettings};
use super::{ApprovalSettings, Hook, NangoSettings, OauthClient, Pins, real_path};
use crate::connector::AuthDecl;
use crate::model::credential::{NangoRef, SecretRef};
use crate::model::host::{HostPattern, Origin};
use crate::model::notation::{Address, Notation, Rate, Size, Span};
use crate::model::problem::{KeyPath, Problems};
use crate::model::workspace::WorkspaceSpec;

/// Paths are relative to this file.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Keyhatch configuration")]
pub struct Config {
    /// The format's version: 1.
    pub schema: Option<u32>,
    pub listen: Listen,
    pub tls: TlsSettings,
    /// The URL at which guests reach the guest port. Default: derived from `listen.guest`.
    pub public_url: Option<String>,
    /// The URL at which browsers reach the admin port, such as `https://keyhatch.example`. Without it, the console
    /// accepts only `localhost` and IP addresses as its host.
    pub admin_url: Option<String>,
    /// The folder for the database and generated keys. Default: the user's state folder.
    pub state_dir: Option<PathBuf>,
    /// A PostgreSQL URL, for several replicas. Default: SQLite, in `state_dir`.
    pub database: Option<SecretRef>,
    pub records: RecordSettings,
    /// The number of worker threads. Default: one per core.
    #[schemars(range(min = 1, max = 1024))]
    pub threads: Option<usize>,
    /// Connector files in YAML or JSON, or folders of them. One with the id of a built-in connector replaces it.
    pub connectors: Vec<PathBuf>,
    pub credentials: IndexMap<String, CredentialSpec>,
    /// By connector: the OAuth client with which people sign in.
    pub oauth_clients: IndexMap<String, OauthClient>,
    pub workspaces: IndexMap<String, WorkspaceSpec>,
    pub limits: Limits,
    pub approvals: ApprovalSettings,
    /// The endpoint that supplies secrets for credentials with `resolver: true`.
    pub credential_resolver: Option<Hook>,
    /// The endpoint that receives each `credential.*` event.
    pub credential_webhook: Option<Hook>,
    pub nango: NangoSettings,
    pub egress: EgressSettings,
    /// The CA that signs certificates for intercepted hosts. Default: one generated at first use.
    pub ca: Option<CaFiles>,
    /// Open the files that this names through these.
    #[serde(skip)]
    pub pins: Pins,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Listen {
    /// Serves every door. This is the only port that a guest should reach.
    pub guest: Address,
    /// Serves the admin API and the console.
    pub admin: Address,
    /// Serves `/metrics`, `/healthz` and `/readyz`.
    pub metrics: Address,
}

impl Listen {
    pub fn addresses(&self) -> Vec<SocketAddr> {
        vec![self.guest.0, self.admin.0, self.metrics.0]
    }
}

impl Default for Listen {
    fn default() -> Self {
        let loopback = |port| Address(SocketAddr::from(([127, 0, 0, 1], port)));
        Self { guest: loopback(3001), admin: loopback(3100), metrics: loopback(9464) }
    }
}

/// One actor's account at one connector.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CredentialSpec {
    pub connector: String,
    /// Only this actor's workspaces may use it.
    pub actor: Option<String>,
    /// The hosts that this credential may be sent to. Only for a connector that declares none, such as `http`.
    #[serde(default)]
    pub hosts: Vec<HostPattern>,
    /// An auth scheme that overrides the connector's.
    pub auth: Option<AuthDecl>,
    /// Where each field's value is kept.
    #[serde(default)]
    pub fields: IndexMap<String, SecretRef>,
    /// A Nango connection to use instead of `fields`.
    pub nango: Option<NangoRef>,
    /// Ask `credential_resolver` at call time instead of using `fields`.
    #[serde(default)]
    pub resolver: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The maximum number of calls with a credential per command. A token may set a different limit.
    pub max_calls: u64,
    /// The maximum token lifetime. A token that expires later than this from now is invalid.
    pub max_ttl: Span,
    #[schemars(range(max = 50))]
    pub max_redirects: u8,
    /// The maximum size of a request that is parsed.
    pub max_args_bytes: Size,
    /// The maximum number of open connections and HTTP/2 streams per workspace. Default: 4096, or a fifth of the limit
    /// on open files if that is less.
    #[schemars(range(min = 1))]
    pub max_connections: Option<u32>,
    /// The maximum memory that one workspace's calls may buffer.
    pub max_buffered_bytes: Size,
    /// The maximum memory that all workspaces together may buffer. Never less than twice `max_buffered_bytes`.
    pub max_total_buffered_bytes: Size,
    /// The rate limit per workspace on calls that no ceiling counts: mock calls, and calls with no credential.
    pub free_calls: Rate,
    /// The maximum number of open tunnels per command.
    pub max_tunnels: u32,
    /// How long calls in progress may continue after a shutdown signal.
    pub shutdown_grace: Span,
    /// How long the program of a credential's `command` may take.
    pub credential_command_timeout: Span,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_calls: 500,
            max_ttl: Span::seconds(24 * 3600),
            max_redirects: 5,
            max_args_bytes: Size(16 << 20),
            max_connections: None,
            max_buffered_bytes: Size(256 << 20),
            max_total_buffered_bytes: Size(512 << 20),
            free_calls: Rate { calls: 50_000, window: Duration::from_secs(3600) },
            max_tunnels: 1024,
            shutdown_grace: Span::seconds(25),
            credential_command_timeout: Span::seconds(60),
        }
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RecordSettings {
    /// How long call records are kept. Default: for ever.
    pub retain: Option<Span>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EgressSettings {
    /// Host names that may resolve to private or loopback addresses, and be called over plain HTTP.
    pub allow_private: Vec<HostPattern>,
    /// Connect to another host and port instead, like curl's `--connect-to`. The address guard still applies.
    pub connect_to: IndexMap<String, HostPattern>,
    /// PEM files of root certificates to trust in addition to the system's.
    pub extra_roots: Vec<PathBuf>,
    /// The DNS servers to use. Default: the system's.
    pub nameservers: Vec<Address>,
    /// The hosts file to use. Default: `/etc/hosts`.
    pub hosts_file: Option<PathBuf>,
    /// An HTTP proxy that every connection goes through.
    pub parent_proxy: Option<ParentProxy>,
    pub timeouts: Timeouts,
    /// The hosts that the flags of `run` let resolve to private addresses. They get no credential over plain HTTP.
    #[serde(skip)]
    pub private_by_flag: Vec<HostPattern>,
}

impl EgressSettings {
    pub fn is_private_allowed(&self, origin: &Origin) -> bool {
        self.allow_private.iter().any(|pattern| pattern.matches_host(origin))
    }

    /// Whether `origin` must have a public address, because the MCP server at `named_by` chose it and has one itself.
    pub fn must_be_public(&self, origin: &Origin, named_by: Option<&Origin>) -> bool {
        named_by.is_some_and(|server| server != origin && !self.may_resolve_to_private(server))
    }

    /// For the address guard alone.
    pub fn may_resolve_to_private(&self, origin: &Origin) -> bool {
        self.is_private_allowed(origin) || self.private_by_flag.iter().any(|pattern| pattern.matches_host(origin))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    /// The time allowed to resolve a name.
    pub dns: Span,
    /// The time allowed to connect and finish the TLS handshake, across all of a host's addresses.
    pub connect: Span,
    /// The time allowed to send a request.
    pub send: Span,
    /// The time allowed from the end of a request to its response headers. Default: 180s, or a connector's longer
    /// `timeout`.
    answer: Option<Span>,
    /// The time allowed between two chunks of a response. Default: 300s, or a connector's longer `timeout`.
    idle: Option<Span>,
}

impl Default for Timeouts {
    fn default() -> Self {
        let seconds = Span::seconds;
        Self { dns: seconds(5), connect: seconds(10), send: seconds(120), answer: None, idle: None }
    }
}

/// A connector's `timeout` lengthens only a default: what the operator has set holds.
impl Timeouts {
    pub fn answer(&self, of_connector: Duration) -> Duration {
        self.answer.map_or(of_connector.max(Duration::from_secs(180)), |set| set.0)
    }

    pub fn idle(&self, of_connector: Duration) -> Duration {
        self.idle.map_or(of_connector.max(Duration::from_secs(300)), |set| set.0)
    }
}

/// Resolves a path that is written in the configuration file, which is in `folder`.
pub fn resolve_path(folder: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

impl Config {
    pub(super) fn resolve_paths(&mut self, folder: &Path) {
        for source in self.credentials.values_mut().flat_map(|spec| spec.fields.values_mut()) {
            if let SecretRef::Command(words) = source
                && let Some(program) = words.first_mut().filter(|program| program.contains('/'))
            {
                *program = resolve_path(&real_path(folder), Path::new(program.as_str())).display().to_string();
            }
        }
        let secret_files =
            self.credentials.values_mut().flat_map(|spec| spec.fields.values_mut()).filter_map(SecretRef::path_mut);
        let hooks =
            self.approvals.webhook.iter_mut().chain(&mut self.credential_resolver).chain(&mut self.credential_webhook);
        let secret_files = secret_files.chain(hooks.filter_map(|hook| hook.secret.path_mut()));
        let secret_files = secret_files.chain(self.database.iter_mut().filter_map(SecretRef::path_mut));
        let clients = self.oauth_clients.values_mut().filter_map(|client| client.client_secret.as_mut()?.path_mut());
        let secret_files = secret_files.chain(clients);
        let egress = self.egress.extra_roots.iter_mut().chain(&mut self.egress.hosts_file);
        let secret_files = secret_files.chain(self.ca.iter_mut().flat_map(|ca| [&mut ca.cert, &mut ca.key]));
        let secret_files = secret_files.chain(self.tls.paths_mut());
        for path in self.state_dir.iter_mut().chain(&mut self.connectors).chain(egress).chain(secret_files) {
            *path = resolve_path(folder, path);
        }
    }

    /// Checks the settings. Credentials and workspaces are checked against the connectors, later.
    pub(super) fn check(&self, problems: &mut Problems) {
        let at = |name| KeyPath::default().name(name);
        if self.schema.is_some_and(|version| version != 1) {
            problems.add(at("schema"), "this schema is not known to this version", "Write `schema: 1`.");
        }
        let is_base_url =
            |url: url::Url| matches!(url.scheme(), "http" | "https") && url.query().or(url.fragment()).is_none();
        if self.public_url.as_ref().is_some_and(|url| !url.parse().is_ok_and(is_base_url)) {
            problems.add(at("public_url"), "this is not a base URL", "Write one such as `http://gateway:3001`.");
        }
        let is_origin = |url: url::Url| url.path() == "/" && is_base_url(url);
        if self.admin_url.as_ref().is_some_and(|url| !url.parse().is_ok_and(is_origin)) {
            problems.add(
                at("admin_url"),
                "this is not a URL with no path",
                "Write one such as `https://keyhatch.example`.",
            );
        }
        if self.database.as_ref().is_some_and(|url| !matches!(url, SecretRef::Env(_) | SecretRef::File(_))) {
            let hint = "Use `{env: DATABASE_URL}` or `{file: PATH}`.";
            problems.add(at("database"), "this URL must be in a variable or a file", hint);
        }
        if self.records.retain.is_some_and(|retain| retain.0.is_zero()) {
            let hint = "To keep records for ever, leave `retain` out.";
            problems.add(at("records").name("retain"), "this would erase every record", hint);
        }
        let hooks = [
            (&self.approvals.webhook, at("approvals").name("webhook")),
            (&self.credential_resolver, at("credential_resolver")),
            (&self.credential_webhook, at("credential_webhook")),
        ];
        for (hook, at) in hooks {
            hook.iter().for_each(|hook| hook.check(&at, problems));
        }
        if self.egress.parent_proxy.as_ref().is_some_and(|proxy| proxy.parse().is_none()) {
            let hint = "Write one such as `http://proxy.example:3128`.";
            problems.add(at("egress").name("parent_proxy"), "this is not the URL of an HTTP proxy", hint);
        }
        for (from, to) in &self.egress.connect_to {
            if !HostPattern::parse(from).is_ok_and(|from| from.exact().is_some()) || to.exact().is_none() {
                let hint = "Write `\"api.example:443\": \"127.0.0.1:9443\"`.";
                problems.add(at("egress").name("connect_to").name(from), "both sides must be one host and port", hint);
            }
        }
    }

    pub fn admin_url(&self) -> Option<url::Url> {
        self.admin_url.as_ref()?.parse().ok()
    }

    pub fn hooks(&self) -> impl Iterator<Item = &Hook> {
        self.approvals.webhook.iter().chain(&self.credential_resolver).chain(&self.credential_webhook)
    }

    /// The secrets of the hooks and the OAuth clients.
    pub fn own_secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let clients = self.oauth_clients.values().filter_map(|client| client.client_secret.as_ref());
        self.hooks().map(|hook| &hook.secret).chain(clients)
    }

    pub fn secret_references(&self) -> impl Iterator<Item = &SecretRef> {
        let fields = self.credentials.values().flat_map(|spec| spec.fields.values());
        fields.chain(self.own_secrets()).chain(&self.database)
    }

    /// The paths of secrets, keys and certificates, and the state folder.
    pub fn key_paths(&self) -> impl Iterator<Item = &PathBuf> {
        let keys = self.ca.iter().flat_map(|ca| [&ca.cert, &ca.key]).chain(self.tls.paths());
        self.secret_references().filter_map(SecretRef::path).chain(keys).chain(&self.state_dir)
    }

    /// The URL at which guests reach the guest port, with no trailing slash.
    pub fn public_url(&self) -> String {
        if let Some(url) = self.public_url.as_ref().and_then(|url| url.parse::<url::Url>().ok()) {
            return url.as_str().trim_end_matches('/').into();
        }
        let (Address(guest), scheme) = (self.listen.guest, self.tls.guest_scheme());
        if guest.ip().is_unspecified() {
            format!("{scheme}://127.0.0.1:{}", guest.port())
        } else {
            format!("{scheme}://{guest}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connector_s_timeout_lengthens_only_the_defaults() {
        let waits = |timeouts: Timeouts, seconds| {
            [Timeouts::answer, Timeouts::idle].map(|wait| wait(&timeouts, Duration::from_secs(seconds)).as_secs())
        };
        let set = Timeouts { answer: Some(Span::seconds(1)), idle: Some(Span::seconds(2)), ..Timeouts::default() };
        assert_eq!(waits(Timeouts::default(), 0), [180, 300]);
        assert_eq!(waits(Timeouts::default(), 600), [600, 600]);
        assert_eq!(waits(set, 600), [1, 2]);
    }
}
