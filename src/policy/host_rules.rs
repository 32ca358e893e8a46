//! Hosts that a workspace does not allow: which a person may be asked about, and what they have answered.

use super::allow::is_allowed;
use super::{Authority, Claims, Workspace};
use crate::model::command_rule::CommandRule;
use crate::model::host::{HostPattern, Origin, is_loopback, literal_address};
use crate::model::host_list::HostOrList;
use crate::model::refusal::Refusal;
use crate::model::text::quote;
use crate::model::workspace::Allow;
use crate::wire::Code;

/// After this many, a command gets no more questions, so a guest cannot wear a person down.
const MAX_DENIALS: usize = 10;

/// The entry that a person could add to this command's `allow` to let it reach `origin`, if they may be asked.
pub fn host_to_ask_about(
    authority: &Authority,
    claims: &Claims,
    origin: &Origin,
    never_ask: &[HostPattern],
) -> Option<Allow> {
    let workspace = authority.workspaces.get(&claims.ws)?;
    if has_limits_on(workspace, &origin.host) || is_allowed(authority, claims, origin) {
        return None;
    }
    // An address tells a person nothing, and it or a local name may be a service of their own machine or network.
    let is_public_name =
        origin.host.contains('.') && !is_loopback(&origin.host) && literal_address(&origin.host).is_none();
    let may_ask = is_public_name
        && !never_ask.iter().any(|pattern| pattern.matches_host(origin))
        && host_rules(authority, claims, origin).next().is_none()
        && authority.rules_for(claims).filter(|rule| !rule.is_allowed).count() < MAX_DENIALS;
    // With no port, an entry means both 443 and 80.
    let port = if origin.port == 80 { 443 } else { origin.port };
    let host = || HostOrList::Host(Origin { port, ..origin.clone() }.pattern());
    may_ask.then(|| Allow::Host(HostOrList::list_for(origin).unwrap_or_else(host)))
}

/// Says what a yes to `entry` allows, and which narrower way to reach `origin` it would bypass.
pub fn effects_of_allowing(authority: &Authority, entry: &Allow, origin: &Origin) -> Vec<String> {
    if entry.list().is_some() {
        return vec![format!("A yes allows {entry}, with no credential.")];
    }
    let any = "A yes allows any request there, with no credential. The agent can send it anything that it has read.";
    let names_it = |pattern: &HostPattern| pattern.admits_name(&origin.host);
    let lists = HostOrList::lists().filter(|list| list.hosts().any(names_it));
    let lists = lists.map(|list| format!("That is more than `{list}`, which allows only downloads there."));
    let connectors = authority.connectors.values().filter(|connector| connector.hosts.iter().any(names_it));
    let connectors = connectors.map(|connector| {
        format!("It is a host of `{}`, which is not granted. No grant's limits or approvals would apply.", connector.id)
    });
    [any.into()].into_iter().chain(lists).chain(connectors).collect()
}

/// The answer that decides whether this command reaches `origin`. There is none if the workspace allows it anyway.
pub fn host_rule<'a>(authority: &'a Authority, claims: &'a Claims, origin: &'a Origin) -> Option<&'a CommandRule> {
    let (rule, _) = host_rules(authority, claims, origin).max_by_key(|(rule, _)| rule.is_allowed)?;
    let own = &authority.workspaces.get(&claims.ws)?.spec.allow;
    (!own.iter().any(|entry| entry.admits(origin))).then_some(rule)
}

/// Refuses a host to which a person has said no, and gives their reason.
pub fn check_host_not_denied(authority: &Authority, claims: &Claims, origin: &Origin) -> Result<(), Refusal> {
    let Some(rule) = host_rule(authority, claims, origin).filter(|rule| !rule.is_allowed) else { return Ok(()) };
    let reason = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    Err(Refusal::new(
        Code::HostNotAllowed,
        format!("a person denied this command {}{reason}", quote(&origin.authority())),
        "Do not look for another way there. Follow the reason, or ask the user.",
    )
    .recorded_whole())
}

/// This command's answers that cover `origin`, each with its entry.
pub(super) fn host_rules<'a>(
    authority: &'a Authority,
    claims: &'a Claims,
    origin: &'a Origin,
) -> impl Iterator<Item = (&'a CommandRule, &'a Allow)> {
    let workspace = authority.workspaces.get(&claims.ws);
    let entries = authority.rules_for(claims).filter_map(|rule| Some((rule, rule.subject.host()?)));
    entries.filter(move |(_, entry)| {
        entry.admits(origin) && workspace.is_some_and(|workspace| !has_limits_on(workspace, &origin.host))
    })
}

/// Whether a grant, a list or `methods` says what may be sent to `host`. No answer widens that, on any port.
fn has_limits_on(workspace: &Workspace, host: &str) -> bool {
    let granted =
        workspace.grants.values().flat_map(|grant| grant.hosts().iter().chain(&grant.connector.download_hosts));
    let limited = workspace.spec.allow.iter().filter(|entry| !entry.is_unlimited()).flat_map(Allow::hosts);
    granted.chain(limited).any(|pattern| pattern.admits_name(host))
}
