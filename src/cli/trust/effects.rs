//! Says in words what a configuration would do with the user's keys. Nothing here reads a secret.

use std::fmt::Debug;
use std::path::Path;

use crate::catalog::{Snapshot, is_built_in};
use crate::config::{Config, EgressSettings, OauthClient, real_path, resolve_path};
use crate::connector::{Auth, AuthScheme, Connector};
use crate::model::credential::{CredentialSource, SecretRef};
use crate::model::host::{self, HostPattern};
use crate::model::workspace::{GrantSpec, SandboxSpec, Tools, WorkspaceSpec};
use crate::policy::{Account, Workspace};

/// Each item follows "This file would". Those that move keys come last, nearest to the question. The file is in
/// `folder`.
pub fn describe(snapshot: &Snapshot, folder: &Path) -> Vec<String> {
    let authority = &snapshot.authority;
    let mut effects: Vec<_> = authority.workspaces.values().flat_map(|one| workspace(one, folder)).collect();
    effects.extend(settings(&snapshot.config));
    effects.extend(authority.accounts.values().map(|one| credential(one)));
    effects.extend(snapshot.config.oauth_clients.iter().map(|(id, client)| oauth_client(id, client)));
    let declared = snapshot.connectors_in_files.iter().filter_map(|id| authority.connectors.get(id));
    effects.extend(declared.map(|one| connector(one)));
    effects
}

fn connector(connector: &Connector) -> String {
    let (id, auth) = (&connector.id, &connector.auth);
    let verb = if is_built_in(id) { "replace the built-in" } else { "add the" };
    let variables = auth.fields().iter().flat_map(|field| field.env_vars()).map(|name| format!("${name}"));
    let keys = join(variables.chain([format!("your credentials of `{id}`")]));
    let mut text = format!("{verb} connector `{id}`, and send {keys} to {}", destinations(&connector.hosts, auth));
    if !connector.download_hosts.is_empty() {
        text += &format!("; download from {}", host::list(&connector.download_hosts));
    }
    text
}

fn oauth_client(connector: &str, client: &OauthClient) -> String {
    let OauthClient { client_id, client_secret, token_url, device_url } = client;
    let urls = join(token_url.iter().chain(device_url).cloned());
    let sent = client_secret.as_ref().map(|source| format!(", and send {} to {urls}", secret(source)));
    let sent = sent.unwrap_or_default();
    format!("sign in to `{connector}` as the OAuth client {client_id}{sent}")
}

fn credential(account: &Account) -> String {
    let source = match &account.source {
        CredentialSource::Fields(fields) if fields.is_empty() => "no key".into(),
        CredentialSource::Fields(fields) => join(fields.values().map(secret)),
        CredentialSource::Stored { .. } => "a stored key".into(),
        CredentialSource::Login(login) => format!("the login in {}", login.path.display()),
        CredentialSource::Resolver => "a key from `credential_resolver`".into(),
        CredentialSource::Nango(nango) => format!("the key of the Nango connection `{}`", nango.connection),
    };
    format!(
        "send {source} to {}, as the credential `{}`",
        destinations(&account.hosts, &account.auth),
        account.reference
    )
}

/// A token endpoint gets secrets too, and need not be among the hosts.
fn destinations(hosts: &[HostPattern], auth: &Auth) -> String {
    let endpoint = match &auth.scheme {
        AuthScheme::Oauth2(oauth2) => Some(oauth2.endpoint()),
        AuthScheme::GithubApp(app) => Some(app.api()),
        AuthScheme::Templates | AuthScheme::Basic { .. } | AuthScheme::AwsSigv4(_) => None,
    };
    let hosts = if hosts.is_empty() { "the hosts that they name".into() } else { host::list(hosts) };
    let sign_in = auth.consent().and_then(|consent| consent.token_url.clone());
    join([hosts].into_iter().chain(endpoint.map(|request| request.origin.to_string())).chain(sign_in))
}

fn secret(reference: &SecretRef) -> String {
    match reference {
        SecretRef::Env(name) => format!("${name}"),
        SecretRef::File(path) => format!("the file {}", real(path)),
        SecretRef::Vault(path) => format!("Vault's {path}"),
        SecretRef::Command(words) => format!("the output of running {words:?}"),
        SecretRef::Value(_) => "a fixed text".into(),
    }
}

fn workspace(workspace: &Workspace, folder: &Path) -> Vec<String> {
    // Every key of the spec is named, so that a new one cannot be left out.
    let Workspace { id, spec: WorkspaceSpec { actor: _, goal: _, allow, connectors, sandbox }, .. } = workspace;
    let reach = (!allow.is_empty()).then(|| format!("reach {}", join(allow)));
    let SandboxSpec { env, expose, write, publish } = sandbox;
    let paths = |paths: &[String]| join(paths.iter().map(|path| real(&resolve_path(folder, Path::new(path)))));
    let widened = [
        (!env.is_empty()).then(|| format!("see {}", join(env.iter().map(|name| format!("${name}"))))),
        (!expose.is_empty()).then(|| format!("read {}", paths(expose))),
        (!write.is_empty()).then(|| format!("read and write {}", paths(write))),
        (!publish.is_empty()).then(|| format!("serve pages to your browser on port {}", join(publish))),
    ];
    let powers = connectors.iter().map(grant).chain(reach).chain(widened.into_iter().flatten());
    powers.map(|power| format!("let the workspace `{id}` {power}")).collect()
}

fn grant(grant: &GrantSpec) -> String {
    let (tools, is_autonomous) = match &grant.tools {
        Tools::All(_) => (vec!["*"], grant.autonomous.is_any()),
        Tools::Listed(listed) => (
            listed.iter().map(|tool| tool.name()).collect(),
            grant.autonomous.is_any() || listed.iter().any(|tool| tool.overrides().0.is_some_and(|own| own.is_any())),
        ),
    };
    let tools = tools.into_iter().map(|name| if name == "*" { "every tool".into() } else { name.to_string() });
    let routes = grant.routes.iter().map(ToString::to_string);
    let mut text = format!("call `{}` ({})", grant.connector, join(tools.chain(routes)));
    text.extend((!grant.hosts.is_empty()).then(|| format!(" at {}", host::list(&grant.hosts))));
    text.extend(grant.reference().map(|reference| format!(" with the credential `{reference}`")));
    text.extend(is_autonomous.then_some(", and write without approval"));
    text
}

fn settings(config: &Config) -> Vec<String> {
    // No `..`, so that a new key cannot be left out.
    let Config {
        schema: _,
        connectors: _,
        credentials: _,
        oauth_clients: _,
        workspaces: _,
        pins: _,
        listen,
        tls,
        public_url,
        admin_url,
        state_dir,
        database,
        records,
        threads,
        limits,
        approvals,
        credential_resolver,
        credential_webhook,
        nango,
        egress: network,
        ca,
    } = config;
    let default = Config::default();
    let others = [
        ("listen", differs(listen, &default.listen)),
        ("tls", differs(tls, &default.tls)),
        ("public_url", public_url.is_some()),
        ("admin_url", admin_url.is_some()),
        ("threads", threads.is_some()),
        ("limits", differs(limits, &default.limits)),
        ("approvals", differs(approvals, &default.approvals)),
        ("nango", differs(nango, &default.nango)),
        ("egress.timeouts", differs(&network.timeouts, &default.egress.timeouts)),
    ];
    let others = join(others.iter().filter(|(_, is_set)| *is_set).map(|(key, _)| format!("`{key}`")));
    let stored = "keep records and credentials in";
    let effects = [
        (!others.is_empty()).then(|| format!("set {others}")),
        records.retain.map(|age| format!("erase records that are older than {age}")),
        state_dir.as_ref().map(|path| format!("{stored} {}, and use the keys and workspaces there", real(path))),
        database
            .as_ref()
            .map(|url| format!("{stored} the database that {} names, and use its workspaces", secret(url))),
        ca.as_ref().map(|ca| format!("have guests trust the CA in {}", real(&ca.cert))),
        (approvals.webhook.as_ref())
            .map(|hook| format!("send held writes to {}, signed with {}", hook.url, secret(&hook.secret))),
        (credential_webhook.as_ref())
            .map(|hook| format!("tell {} about your accounts, signed with {}", hook.url, secret(&hook.secret))),
        (credential_resolver.as_ref())
            .map(|hook| format!("ask {} for keys, signing with {}", hook.url, secret(&hook.secret))),
    ];
    effects.into_iter().flatten().chain(egress(network)).collect()
}

fn egress(settings: &EgressSettings) -> Vec<String> {
    let EgressSettings {
        allow_private,
        connect_to,
        extra_roots,
        nameservers,
        hosts_file,
        parent_proxy,
        timeouts: _,
        private_by_flag: _,
    } = settings;
    // A proxy's URL may hold a password.
    let proxy = parent_proxy.as_ref().and_then(|proxy| proxy.parse()).map(|proxy| proxy.origin);
    let effects = [
        (!allow_private.is_empty())
            .then(|| format!("allow private addresses and plain HTTP for {}", host::list(allow_private))),
        (!nameservers.is_empty()).then(|| format!("look names up at {}", join(nameservers))),
        hosts_file.as_ref().map(|path| format!("look names up in {}", real(path))),
        proxy.map(|origin| format!("connect through the proxy {origin}")),
    ];
    let redirected = connect_to.iter().map(|(from, to)| format!("connect to {to} in place of {from}"));
    let roots = extra_roots.iter().map(|path| format!("let the CAs in {} vouch for any host", real(path)));
    effects.into_iter().flatten().chain(redirected).chain(roots).collect()
}

fn differs<T: Debug>(value: &T, default: &T) -> bool {
    format!("{value:?}") != format!("{default:?}")
}

fn real(path: &Path) -> String {
    real_path(path).display().to_string()
}

fn join(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
