//! Builds the summary line that is printed after a run, from the run's records.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::allow::is_address_or_loopback;
use crate::catalog::RUN_PREFIX;
use crate::cli::output::pluralize;
use crate::model::approval::ApprovalState;
use crate::model::command_rule::CommandRule;
use crate::model::host::{HostPattern, Origin};
use crate::model::host_list::HostOrList;
use crate::model::json::scalar_text;
use crate::model::notation::Moment;
use crate::model::record::DROPPED_WITHOUT;
use crate::model::text::{shell_word, visible};
use crate::model::workspace::Allow;
use crate::policy::{Claims, Workspace};
use crate::store::{ApprovalFilter, CallFilter, Store};

const MAX_SUGGESTED_FLAGS: usize = 8;
const MAX_DENIALS: usize = 10_000;

/// Skips records from before `started`: they belong to another run, perhaps by an earlier owner of the workspace.
/// The `quiet` hosts are named, since a real fetch may have met one, but they are not counted, and no flag is advised.
/// `answers` are those that a person gave for this command.
pub(super) fn build(
    store: &Store,
    workspace: &Workspace,
    claims: &Claims,
    started: Timestamp,
    quiet: &[HostPattern],
    answers: &[CommandRule],
) -> Result<String> {
    let filter = CallFilter {
        command: Some(claims.cmd.clone()),
        workspace: Some(claims.ws.clone()),
        since: Some(Moment(started)),
        without_polls: true,
        ..Default::default()
    };
    let (mut outcomes, mut flags, mut writes) = (IndexMap::<String, u64>::new(), IndexSet::new(), 0);
    let (mut met_other_protocol, mut addresses, mut replacing_where) = (false, IndexSet::new(), IndexSet::new());
    let (mut unasked, mut dropped) = (IndexSet::new(), Dropped::new());
    let (mut web_sockets, mut posted_to) = (IndexMap::<String, u64>::new(), IndexSet::new());
    let denied = denied_flags(store, workspace, claims)?;
    store.each_call(&filter, None, None, |_, record| {
        let record = crate::model::stored_json::record(record);
        let outcome = record["outcome"].as_str().unwrap_or_default();
        let (count, grant) = (record["count"].as_u64().unwrap_or(1), record["grant"].as_str().unwrap_or_default());
        if let Some(origin) = refused_host(&record).filter(|it| quiet.iter().any(|host| host.matches_host(it))) {
            if unasked.len() < MAX_SUGGESTED_FLAGS {
                unasked.insert(origin.authority());
            }
            return Ok(());
        }
        if outcome == "http_only" {
            *web_sockets.entry(grant.into()).or_default() += count;
            return Ok(());
        }
        *outcomes.entry(outcome.into()).or_default() += count;
        writes += u64::from(record["mutating"] == true && outcome == "ok");
        met_other_protocol |= record["method"] == "CONNECT" && outcome == "bad_request";
        posted_to.extend((record["method"] == "POST").then(|| grant.to_string()));
        add_dropped(&record, workspace, &mut dropped);
        // A guest chose the host, and a pasted flag could open a service of this machine, such as Docker's.
        if let Some(origin) = refused_host(&record).filter(|origin| is_address_or_loopback(&origin.host)) {
            if addresses.len() < MAX_SUGGESTED_FLAGS {
                addresses.insert(origin.authority());
            }
        } else if let Some(targets) = targets_in_place_of_where(&record, workspace) {
            replacing_where.extend(targets.into_iter().take(MAX_SUGGESTED_FLAGS.saturating_sub(replacing_where.len())));
        } else if flags.len() < MAX_SUGGESTED_FLAGS {
            let suggested = suggested_flags(&record, workspace, claims).unwrap_or_default();
            flags.extend(suggested.into_iter().filter(|flag| !denied.contains(flag)));
        }
        Ok(())
    })?;
    // A client that went on with a POST, as the 426 told it to, has not failed.
    for (_, count) in web_sockets.into_iter().filter(|(grant, _)| !posted_to.contains(grant)) {
        *outcomes.entry("http_only".into()).or_default() += count;
    }
    let allowed = answers.iter().filter(|rule| rule.is_allowed).filter_map(|rule| match rule.subject.host()? {
        Allow::Host(named) => Some(flag("allow", named.to_string())),
        Allow::Limited { .. } => None,
    });
    let allowed: Vec<String> = allowed.collect();
    flags.retain(|flag| !allowed.contains(flag));
    let mut line = pluralize(outcomes.values().sum(), "call");
    if !outcomes.is_empty() {
        let each: Vec<String> = outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
        line += &format!(" ({}), {} made", each.join(", "), pluralize(writes, "write"));
        line += &format!("; command {}", claims.cmd);
    }
    if met_other_protocol {
        line += "; only HTTP and TLS pass, so SSH and the like were refused";
    }
    if !unasked.is_empty() {
        line += &format!("; refused without asking: {}", Vec::from_iter(unasked).join(", "));
    }
    if !addresses.is_empty() {
        line += &format!("; refused, and perhaps on your machine or network: {}", Vec::from_iter(addresses).join(", "));
    }
    if !flags.is_empty() {
        let has_target = flags.iter().any(|flag| flag.starts_with("--target "));
        let note = if has_target { " (a target allows its routine writes too)" } else { "" };
        line += &format!("; to allow what was refused{note}: {}", Vec::from_iter(flags).join(" "));
    }
    if !replacing_where.is_empty() {
        let targets = Vec::from_iter(replacing_where).join(" ");
        line += &format!("; to allow just what was refused too, use targets in place of --where: {targets}");
    }
    if !allowed.is_empty() {
        line += &format!("; to allow next time what you allowed: {}", allowed.join(" "));
    }
    for (remedy, names) in dropped {
        line += &format!("; dropped from requests: {} (to send them: {remedy})", Vec::from_iter(names).join(", "));
    }
    Ok(visible(&line))
}

/// The names of what opt-ins have dropped, by what would have sent it.
type Dropped = IndexMap<String, IndexSet<String>>;

fn add_dropped(record: &Value, workspace: &Workspace, dropped: &mut Dropped) -> Option<()> {
    let each = record["resource"][DROPPED_WITHOUT].as_object()?;
    let grant = workspace.grants.get(record["grant"].as_str()?)?;
    // `--with` takes a connector's id, or else the name of the credential.
    let with =
        if grant.id() == grant.connector.id { grant.id() } else { record["credential"].as_str().unwrap_or_default() };
    for (opt_in, names) in each.iter().filter(|(opt_in, _)| grant.connector.opt_ins.contains_key(*opt_in)) {
        let remedy = if workspace.id.starts_with(RUN_PREFIX) {
            flag("with", format!("{with}.{opt_in}"))
        } else {
            format!("grant {}.{opt_in} in the workspace", grant.id())
        };
        let known = dropped.entry(remedy).or_default();
        for name in names.as_array()?.iter().filter_map(Value::as_str) {
            let has_room = known.len() < MAX_SUGGESTED_FLAGS || known.contains(name);
            known.insert(if has_room { name } else { "…" }.into());
        }
    }
    Some(())
}

/// The flags that would let through what a person has denied.
fn denied_flags(store: &Store, workspace: &Workspace, claims: &Claims) -> Result<IndexSet<String>> {
    let filter = ApprovalFilter {
        state: Some(ApprovalState::Denied),
        workspace: Some(claims.ws.clone()),
        command: Some(claims.cmd.clone()),
        ..Default::default()
    };
    let flags = store.approvals(&filter, "", MAX_DENIALS)?.into_iter().filter_map(|it| {
        let held = json!({"outcome": "approval_pending", "grant": it.grant, "tool": it.tool, "resource": it.resource});
        suggested_flags(&held, workspace, claims)
    });
    Ok(flags.flatten().collect())
}

/// The host of a call that was refused because nothing allows that host.
fn refused_host(record: &Value) -> Option<Origin> {
    let is_refused = record["outcome"] == "host_not_allowed" && record["grant"].is_null();
    Origin::of_authority(true, record["host"].as_str().filter(|_| is_refused)?)
}

/// A guest chose the value, so it is quoted to stay one shell word.
fn flag(name: &str, value: String) -> String {
    format!("--{name} {}", shell_word(&value))
}

/// For a call that a `where` on part of a target refused. One more value for each part would allow every pairing.
fn targets_in_place_of_where(record: &Value, workspace: &Workspace) -> Option<Vec<String>> {
    let is_refused = record["outcome"] == "constraint" && workspace.id.starts_with(RUN_PREFIX);
    let grant = workspace.grants.get(record["grant"].as_str().filter(|_| is_refused)?)?;
    let tool = grant.connector.tools.get(record["tool"].as_str()?)?;
    let (limits, resource) = (&grant.terms(&tool.name)?.limits, &record["resource"]);
    let lists = limits.iter().filter(|(_, allowed)| allowed.rule().is_none());
    let mut missed = lists.filter(|(key, allowed)| !grant.allows_value(key, allowed, &resource[*key]));
    let kind =
        missed.find_map(|(key, _)| grant.connector.target_with(key).filter(|kind| kind.arguments().count() > 1))?;
    let literals = limits.iter().filter_map(|(key, allowed)| match allowed.patterns() {
        [only] if !only.0.contains('*') => Some((key.clone(), only.0.clone())),
        _ => None,
    });
    let allowed = kind.values(&literals.collect()).unwrap_or_default();
    let refused = match grant.connector.has_scope(tool) {
        true => grant.connector.recorded_targets(tool, resource)?.into_iter().map(|target| target.value).collect(),
        false => kind.values(resource)?,
    };
    // Otherwise the call was refused for something that no target would allow.
    refused.iter().find(|value| !allowed.contains(value))?;
    let target = |value| flag("target", format!("{}:{value}", grant.id()));
    Some(allowed.into_iter().chain(refused).map(target).collect())
}

/// Returns the flags that would have allowed this call.
fn suggested_flags(record: &Value, workspace: &Workspace, claims: &Claims) -> Option<Vec<String>> {
    let text = |key: &str| record[key].as_str();
    let is_from_flags = workspace.id.starts_with(RUN_PREFIX);
    Some(match text("outcome")? {
        // A person has already said no to a host that has `decided_by`.
        "host_not_allowed" if record["decided_by"].is_null() => {
            let (host, origin) = (text("host")?, refused_host(record)?);
            let is_new = !workspace.spec.allow.iter().any(|entry| entry.admits(&origin));
            let list = HostOrList::list_for(&origin).filter(|_| is_new);
            vec![flag("allow", list.map_or(host.into(), |list| list.to_string()))]
        }
        "read_only" => vec!["--mode live".into()],
        "call_ceiling" => vec!["--max-calls N".into()],
        "token_expired" => vec!["--ttl TIME".into()],
        "approval_pending" => {
            let grant = workspace.grants.get(text("grant")?)?;
            let tool = grant.connector.tools.get(text("tool")?)?;
            // Within a target, only a write that is not routine waits, and `--autonomous` would let all of those through.
            if !claims.has_targets_for(grant) {
                let is_write = is_from_flags && tool.kind.is_mutating();
                return is_write.then(|| vec![flag("autonomous", format!("{}.{}", grant.id(), tool.name))]);
            }
            let mut outside = grant.connector.recorded_targets(tool, &record["resource"])?;
            outside.retain(|target| !claims.targets_for(grant).any(|named| target.is(named)));
            outside.into_iter().map(|target| flag("target", format!("{}:{}", grant.id(), target.value))).collect()
        }
        "constraint" if is_from_flags => {
            let (grant, tool) = (workspace.grants.get(text("grant")?)?, text("tool")?);
            // One more alternative would not lift a bound or an exception.
            let lists = grant.terms(tool)?.limits.iter().filter(|(_, allowed)| allowed.rule().is_none());
            let missed = lists.flat_map(|(key, allowed)| {
                let value = &record["resource"][key];
                let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
                let prefix =
                    if grant.spec.limits.get(key) == Some(allowed) { String::new() } else { format!("{tool}.") };
                let refused = values.filter(|value| !grant.allows_value(key, allowed, value)).filter_map(scalar_text);
                // A guest chose the value, and as a pattern it could allow more than this call.
                let refused = refused.filter(|value| !value.contains('*') && !value.starts_with('!'));
                refused.map(move |value| flag("where", format!("{prefix}{key}={value}")))
            });
            missed.collect()
        }
        _ => return None,
    })
}
