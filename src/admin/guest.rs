//! What a host hands to a guest: its variables, and a paragraph for its system prompt.

use indexmap::{IndexMap, IndexSet};

use crate::connector::Dialect;
use crate::policy::{self, Claims, Workspace};

/// The value of API key variables in the guest. It is not the call token, because programs could send it to any host.
const PLACEHOLDER_KEY: &str = "keyhatch-stand-in";

/// Where common runtimes look for the certificates that they trust.
const CA_BUNDLE_VARIABLES: [&str; 13] = [
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "NPM_CONFIG_CAFILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

const NO_PROXY_VARIABLES: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// The names by which a guest reaches its own servers. A server often prints the last two as its address.
const LOOPBACK_HOSTS: [&str; 5] = ["localhost", "127.0.0.1", "[::1]", "0.0.0.0", "[::]"];

/// `public_url` has no trailing slash. `bundle` is the guest's path to a file of the system's roots and the CA.
pub fn guest_env(
    workspace: &Workspace,
    claims: &Claims,
    token: &str,
    public_url: &str,
    bundle: Option<&str>,
) -> IndexMap<String, String> {
    let mut env = IndexMap::new();
    let mut set =
        |names: &[&str], value: &str| env.extend(names.iter().map(|name| (name.to_string(), value.to_string())));
    if workspace.has_active_grant(claims.mode()) {
        set(&["NH_API_URL"], &format!("{public_url}/connector"));
        set(&["NH_CALL_TOKEN"], token);
        set(&["NH_MCP_URL"], &format!("{public_url}/mcp"));
    }
    let proxy = public_url.replacen("://", &format!("://guest:{token}@"), 1);
    set(&["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], &proxy);
    set(&["NODE_USE_ENV_PROXY"], "1");
    let gateway = url::Url::parse(public_url).ok().and_then(|url| url.host_str().map(String::from));
    set(&NO_PROXY_VARIABLES, &no_proxy(workspace, gateway.as_deref(), &[]));
    bundle.inspect(|bundle| set(&CA_BUNDLE_VARIABLES, bundle));
    bundle.filter(|_| public_url.starts_with("https:")).inspect(|bundle| set(&["GIT_PROXY_SSL_CAINFO"], bundle));

    let active = || workspace.grants.values().filter(|grant| grant.is_active(claims.mode()));
    for connector in active().map(|grant| &grant.connector) {
        for field in connector.auth.fields() {
            // A client has to be told the real host.
            let host = connector.host_value(&field.key).map(ToString::to_string);
            let Some(value) = host.as_deref().or(field.required.then_some(PLACEHOLDER_KEY)) else { continue };
            field.guest_env_vars().for_each(|name| set(&[name], value));
        }
    }

    let git_tools =
        active().flat_map(|grant| grant.usable_tools()).filter(|(tool, _)| matches!(tool.dialect, Dialect::Git(_)));
    let origins: IndexSet<_> = git_tools.filter_map(|(tool, _)| tool.origin()).collect();
    let git_config = origins.iter().flat_map(|origin| {
        let rewrites = remote_prefixes(&origin.host).into_iter();
        let rewrites = rewrites.map(move |prefix| (format!("url.{origin}/.insteadOf"), prefix));
        // With Debian 12's libcurl, git can deadlock at the end of a large HTTP/2 upload (curl/curl#12363).
        rewrites.chain([(format!("http.{origin}/.version"), "HTTP/1.1".into())])
    });
    for (index, (key, value)) in git_config.enumerate() {
        set(&["GIT_CONFIG_COUNT"], &(index + 1).to_string());
        set(&[&format!("GIT_CONFIG_KEY_{index}")], &key);
        set(&[&format!("GIT_CONFIG_VALUE_{index}")], &value);
    }
    env
}

/// The ways to start a remote on `host` whose protocol cannot pass the gateway. git uses the longest that matches.
fn remote_prefixes(host: &str) -> Vec<String> {
    let mut prefixes = vec![format!("git://{host}/")];
    for login in [format!("git@{host}"), host.into()] {
        prefixes.extend([format!("{login}:"), format!("{login}:/")]);
        for scheme in ["ssh", "git+ssh", "ssh+git"] {
            prefixes.extend([format!("{scheme}://{login}/"), format!("{scheme}://{login}:22/")]);
        }
    }
    prefixes
}

/// For a sandbox in which the gateway itself listens on 127.0.0.1, at each allowed port. An allowed `localhost:8801`
/// needs no proxy there, so the guest's own servers on other ports stay within reach.
pub fn isolated_guest_env(workspace: &Workspace) -> [(String, String); 2] {
    NO_PROXY_VARIABLES.map(|name| (name.into(), no_proxy(workspace, None, &["localhost", "127.0.0.1"])))
}

/// Leaves out each host that the workspace reaches through the gateway, unless it is in `always`.
fn no_proxy(workspace: &Workspace, gateway: Option<&str>, always: &[&str]) -> String {
    let mut direct: IndexSet<&str> = gateway.into_iter().chain(LOOPBACK_HOSTS).collect();
    direct.retain(|name| always.contains(name) || !workspace.hosts().any(|pattern| pattern.admits_name(name)));
    // With brackets in this variable, httpx cannot make a client at all.
    Vec::from_iter(direct.iter().map(|name| name.trim_matches(['[', ']']))).join(",")
}

/// Builds the paragraph for the agent's system prompt. Returns `None` if there is nothing to call.
pub fn guest_prompt(workspace: &Workspace, claims: &Claims) -> Option<String> {
    let servers = workspace.grants.values().filter(|grant| grant.awaits_tools_for(claims));
    let grants = policy::callable_tools(workspace, claims).map(|callable| callable.grant).chain(servers);
    let connected: IndexSet<String> =
        grants.map(|grant| format!("{} ({})", grant.id(), grant.connector.name)).collect();
    connected.first()?;
    let mut sentences = vec![
        format!("You can act on the user's accounts with the `nh` command. Connected: {}.", Vec::from_iter(connected).join(", ")),
        "`nh list` shows the tools that you may call, `nh docs CONNECTOR TOOL` gives a tool's parameters and an example, \
         and `nh call CONNECTOR TOOL '{\"name\": \"value\"}'` calls it and prints the response; \
         `--select 'JQ'` trims a long one."
            .into(),
        "Credentials are added outside your sandbox: you do not have them, and should not look or ask for them.".into(),
        "Other programs, such as git, curl and SDKs, work as usual within the same grants.".into(),
        "If a call is refused, follow its hint.".into(),
    ];
    if let Some(targets) = claims.targets.as_ref().filter(|targets| !targets.is_empty()) {
        let targets = targets.join(", ");
        sentences
            .push(format!("Your task's targets: {targets}. On those connectors, anything else waits for a person."));
    }
    let may_wait =
        |callable: policy::CallableTool<'_>| callable.tool.kind.is_mutating() && callable.may_need_approval(claims);
    if policy::callable_tools(workspace, claims).any(may_wait) {
        sentences.push("Some writes need a person's approval; `nh list` marks them.".into());
    }
    sentences.extend(claims.mode().note().map(String::from));
    Some(sentences.join(" "))
}
