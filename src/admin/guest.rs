//! What a host hands to a guest: its variables, and a paragraph for its system prompt.

use indexmap::{IndexMap, IndexSet};

use crate::policy::{self, Claims, Workspace};

/// `public_url` has no trailing slash.
pub fn guest_env(
    workspace: &Workspace,
    claims: &Claims,
    token: &str,
    public_url: &str,
) -> IndexMap<&'static str, String> {
    let mut env = IndexMap::new();
    if workspace.has_active_grant(claims.mode()) {
        env.insert("NH_API_URL", format!("{public_url}/connector"));
        env.insert("NH_CALL_TOKEN", token.into());
    }
    if !workspace.spec.allow.is_empty() {
        let proxy = public_url.replacen("://", &format!("://guest:{token}@"), 1);
        env.extend(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(|name| (name, proxy.clone())));
        let gateway = url::Url::parse(public_url).ok().and_then(|url| url.host_str().map(String::from));
        env.extend(["NO_PROXY", "no_proxy"].map(|name| (name, gateway.clone().unwrap_or_default())));
    }
    env
}

/// `None` where there is nothing to call.
pub fn guest_prompt(workspace: &Workspace, claims: &Claims) -> Option<String> {
    let connected: IndexSet<String> = policy::callable(workspace, claims)
        .map(|callable| format!("{} ({})", callable.grant.id(), callable.grant.connector.name))
        .collect();
    connected.first()?;
    let mut sentences = vec![
        format!("You can act on the user's accounts with the `nh` command. Connected: {}.", Vec::from_iter(connected).join(", ")),
        "`nh list` shows the tools that you may call, `nh docs CONNECTOR TOOL` gives a tool's parameters and an example, \
         and `nh call CONNECTOR TOOL '{\"name\": \"value\"}'` calls it and prints the answer."
            .into(),
        "Credentials are added outside your sandbox: you do not have them, and should not look or ask for them.".into(),
        "If a call is refused, follow its hint.".into(),
    ];
    if policy::callable(workspace, claims).any(|callable| callable.needs_approval(claims.mode())) {
        sentences.push("Some writes need a person's approval; `nh list` marks them.".into());
    }
    sentences.extend(claims.mode().note().map(String::from));
    Some(sentences.join(" "))
}
