//! Says how one version of a grant allows more than another. It compares the rows that every view of authority shows.

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::model::autonomy::Autonomy;
use crate::model::notation::{Rate, Scalar};
use crate::model::value_rule::{Patterns, ValueRule};
use crate::model::workspace::{Alternatives, Where};
use crate::policy::{Grant, Power, PowerType, Terms};

/// Each way in which a grant widens, with the operations or hosts that it applies to.
pub(super) type Widenings = IndexMap<String, Vec<String>>;

/// `old` is `None` for a new grant.
pub(super) fn between(old: Option<&Grant>, new: &Grant) -> Widenings {
    let mut found = Widenings::new();
    let rows = |grant: &Grant| grant.snapshot().rows().into_iter().filter(|row| row.power_type != PowerType::Download);
    let before: HashMap<_, _> = old.into_iter().flat_map(rows).map(|row| (row.operation(), row)).collect();
    for row in rows(new) {
        let covering = |route| old?.routes().iter().find(|own| own.covers(route));
        let covering = row.route.as_ref().and_then(covering);
        let was = covering.map_or_else(
            || row.operation(),
            |route| Power { route: Some(route.clone()), ..Power::default() }.operation(),
        );
        let changes = match before.get(&was) {
            None => vec![newly_allowed(&row)],
            Some(was) if row.mutating => loosened(new, (was.autonomous, &was.limits), (row.autonomous, &row.limits)),
            Some(was) => loosened(new, (Autonomy::No, &was.limits), (Autonomy::No, &row.limits)),
        };
        changes.into_iter().for_each(|change| found.entry(change).or_default().push(row.operation()));
    }
    let later = match (old.and_then(|old| old.all_tools.as_ref()), &new.all_tools) {
        (_, None) => Vec::new(),
        (None, Some(_)) => vec!["Operations that are declared later are granted too".into()],
        (Some(Terms { autonomous, limits }), Some(now)) => {
            loosened(new, (*autonomous, limits), (now.autonomous, &now.limits))
        }
    };
    later.into_iter().for_each(|change| found.entry(change).or_default().push("*".into()));
    for host in new.spec.hosts.iter().filter(|host| old.is_none_or(|old| !old.spec.hosts.contains(host))) {
        found.entry("It may call new hosts".into()).or_default().push(host.to_string());
    }
    found.extend(old.into_iter().flat_map(|old| raised_call_limits(old, new)).map(|change| (change, Vec::new())));
    found
}

fn newly_allowed(row: &Power) -> String {
    let what = match row.autonomous {
        _ if row.power_type == PowerType::OptIn => return "It may use a new opt-in".into(),
        _ if !row.mutating => "New reads",
        Autonomy::No => "New writes with approval",
        Autonomy::Targets => "New writes without approval within a command's targets",
        Autonomy::Yes => "New writes without approval",
    };
    let limits = Vec::from_iter(row.limits.iter().map(|(argument, allowed)| format!("`{argument}` is `{allowed}`")));
    match limits.is_empty() {
        true => format!("{what}, with any arguments"),
        false => format!("{what}, where {}", limits.join(" and ")),
    }
}

fn loosened(grant: &Grant, old: (Autonomy, &Where), new: (Autonomy, &Where)) -> Vec<String> {
    let autonomy = (new.0 > old.0).then(|| match new.0 {
        Autonomy::Targets => "Routine writes within a command's targets no longer wait for a person".to_string(),
        _ => "Writes no longer wait for a person".to_string(),
    });
    let limits = old.1.iter().filter_map(|(argument, was)| match new.1.get(argument) {
        None => Some(format!("`{argument}` is no longer limited to `{was}`")),
        Some(now) if is_within(grant, argument, was, now) => None,
        Some(now) => Some(format!("`{argument}` may be `{now}`, where it was limited to `{was}`")),
    });
    autonomy.into_iter().chain(limits).collect()
}

/// Whether `new` plainly allows no value that `old` does not, as when `docs-*` becomes `docs-api`.
fn is_within(grant: &Grant, argument: &str, old: &Alternatives, new: &Alternatives) -> bool {
    let patterns = Alternatives::Any(old.patterns().to_vec());
    let fits =
        |one: &Scalar| old.patterns().contains(one) || grant.allows_value(argument, &patterns, &one.0.as_str().into());
    let without_patterns = |limit: &Alternatives| {
        let is = Some(Patterns::One(Scalar("*".into())));
        Alternatives::Rule(ValueRule { is, ..limit.rule().cloned().unwrap_or_default() })
    };
    (old.has_no_patterns() || !new.has_no_patterns() && new.patterns().iter().all(fits))
        && without_patterns(old).covers(&without_patterns(new))
}

fn raised_call_limits(old: &Grant, new: &Grant) -> impl Iterator<Item = String> + use<> {
    // A rate allows more if it allows a larger burst, or more calls over a long time.
    let per_day = |rate: Rate| u64::from(rate.calls) * 86_400 / rate.window.as_secs().max(1);
    let rate = match (old.spec.rate, new.spec.rate) {
        (Some(was), None) => Some(format!("The rate is no longer limited to {was}")),
        (Some(was), Some(now)) if now.calls > was.calls || per_day(now) > per_day(was) => {
            Some(format!("The rate goes from {was} to {now}"))
        }
        _ => None,
    };
    let calls = match (old.max_calls(), new.max_calls()) {
        (Some(was), None) => Some(format!("Calls per command go from {was} to the command's ceiling")),
        (Some(was), Some(now)) if now > was => Some(format!("Calls per command go from {was} to {now}")),
        (None, Some(now)) if now > 0 => {
            Some(format!("Its {now} calls per command do not count towards the command's ceiling"))
        }
        _ => None,
    };
    rate.into_iter().chain(calls)
}
