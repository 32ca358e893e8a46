//! Builds the summary line that is printed after a run, from the run's records.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use serde_json::Value;

use super::allow::is_address_or_loopback;
use crate::catalog::RUN_PREFIX;
use crate::cli::output::pluralize;
use crate::model::host::{HostPattern, Origin};
use crate::model::host_list::HostOrList;
use crate::model::json::scalar_text;
use crate::model::notation::Moment;
use crate::model::text::{shell_quote, visible};
use crate::policy::{Claims, Workspace};
use crate::store::{CallFilter, Store};

const MAX_SUGGESTED_FLAGS: usize = 8;

/// Skips records from before `started`: they belong to another run, perhaps by an earlier owner of the workspace.
/// The `quiet` hosts are named, since a real fetch may have met one, but no flag is advised for them.
pub(super) fn build(
    store: &Store,
    workspace: &Workspace,
    claims: &Claims,
    started: Timestamp,
    quiet: &[HostPattern],
) -> Result<String> {
    let filter = CallFilter {
        command: Some(claims.cmd.clone()),
        workspace: Some(claims.ws.clone()),
        since: Some(Moment(started)),
        ..Default::default()
    };
    let (mut outcomes, mut flags, mut writes) = (IndexMap::<String, u64>::new(), IndexSet::new(), 0);
    let (mut met_other_protocol, mut addresses, mut replacing_where) = (false, IndexSet::new(), IndexSet::new());
    let mut unasked = IndexSet::new();
    store.each_call(&filter, None, None, |_, record| {
        let record = crate::model::stored_json::record(record);
        let outcome = record["outcome"].as_str().unwrap_or_default();
        *outcomes.entry(outcome.into()).or_default() += record["count"].as_u64().unwrap_or(1);
        writes += u64::from(record["mutating"] == true && outcome == "ok");
        met_other_protocol |= record["method"] == "CONNECT" && outcome == "bad_request";
        if let Some(origin) = refused_host(&record).filter(|it| quiet.iter().any(|host| host.matches_host(it))) {
            if unasked.len() < MAX_SUGGESTED_FLAGS {
                unasked.insert(origin.authority());
            }
            return Ok(());
        }
        // A guest chose the host, and a pasted flag could open a service of this machine, such as Docker's.
        if let Some(origin) = refused_host(&record).filter(|origin| is_address_or_loopback(&origin.host)) {
            if addresses.len() < MAX_SUGGESTED_FLAGS {
                addresses.insert(origin.authority());
            }
        } else if let Some(targets) = targets_in_place_of_where(&record, workspace) {
            replacing_where.extend(targets.into_iter().take(MAX_SUGGESTED_FLAGS.saturating_sub(replacing_where.len())));
        } else if flags.len() < MAX_SUGGESTED_FLAGS {
            flags.extend(suggested_flags(&record, workspace, claims).unwrap_or_default());
        }
        Ok(())
    })?;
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
        line += &format!("; to allow what was refused: {}", Vec::from_iter(flags).join(" "));
    }
    if !replacing_where.is_empty() {
        let targets = Vec::from_iter(replacing_where).join(" ");
        line += &format!("; to allow just what was refused too, use targets in place of --where: {targets}");
    }
    Ok(visible(&line))
}

/// The host of a call that was refused because nothing allows that host.
fn refused_host(record: &Value) -> Option<Origin> {
    let is_refused = record["outcome"] == "host_not_allowed" && record["grant"].is_null();
    Origin::of_authority(true, record["host"].as_str().filter(|_| is_refused)?)
}

/// A guest chose the value, so it is quoted to stay one shell word.
fn flag(name: &str, value: String) -> String {
    let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || "._-:=/@".contains(c));
    format!("--{name} {}", if is_plain { value } else { shell_quote(&value) })
}

/// For a call that a `where` on part of a target refused. One more value for each part would allow every pairing.
fn targets_in_place_of_where(record: &Value, workspace: &Workspace) -> Option<Vec<String>> {
    let is_refused = record["outcome"] == "constraint" && workspace.id.starts_with(RUN_PREFIX);
    let grant = workspace.grants.get(record["grant"].as_str().filter(|_| is_refused)?)?;
    let (limits, resource) = (&grant.terms(record["tool"].as_str()?)?.limits, &record["resource"]);
    let lists = limits.iter().filter(|(_, allowed)| allowed.rule().is_none());
    let mut missed = lists.filter(|(key, allowed)| !grant.allows_value(key, allowed, &resource[*key]));
    let kind =
        missed.find_map(|(key, _)| grant.connector.target_with(key).filter(|kind| kind.arguments().count() > 1))?;
    let literals = limits.iter().filter_map(|(key, allowed)| match allowed.patterns() {
        [only] if !only.0.contains('*') => Some((key.clone(), only.0.clone())),
        _ => None,
    });
    let (allowed, refused) = (kind.values(&literals.collect()).unwrap_or_default(), kind.values(resource)?);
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
            let mut outside = Vec::new();
            if claims.has_targets_for(grant) {
                outside = grant.connector.targets_of(tool, &record["resource"])?;
                outside.retain(|target| !claims.targets_for(grant).any(|named| target.is(named)));
            }
            if outside.is_empty() && is_from_flags && tool.kind.is_mutating() {
                return Some(vec![flag("autonomous", format!("{}.{}", grant.id(), tool.name))]);
            }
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
