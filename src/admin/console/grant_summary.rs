//! A grant's permissions, counted and grouped for display.

use indexmap::IndexMap;

use crate::model::autonomy::Autonomy;
use crate::model::workspace::Where;
use crate::policy::{Grant, Power, PowerType};

/// A group's operations beyond this number are collapsed.
const MAX_EXPANDED: usize = 12;

#[derive(Default)]
pub(super) struct GrantSummary {
    pub name: String,
    pub reads: usize,
    pub writes: usize,
    pub autonomous: usize,
    pub opt_ins: usize,
    /// The names of the permissions that are not declared tools.
    pub others: Vec<String>,
    /// Ordered by risk, highest first.
    pub groups: Vec<OperationGroup>,
}

/// Operations that share the same terms.
pub(super) struct OperationGroup {
    pub heading: &'static str,
    pub operations: Vec<String>,
    pub collapsed: Vec<String>,
    pub limits: Where,
    pub about: Option<String>,
}

impl GrantSummary {
    /// Summarizes the grant as if an account were connected.
    pub fn of(grant: &Grant) -> Self {
        let mut powers = grant.snapshot();
        powers.active = true;
        let (downloads, mut rows): (Vec<_>, Vec<_>) =
            powers.rows().into_iter().partition(|row| row.power_type == PowerType::Download);
        let count = |wanted: fn(&Power) -> bool| rows.iter().filter(|row| wanted(row)).count();
        let mut summary = Self {
            name: grant.connector.name.clone(),
            reads: count(|row| row.kind.is_some() && !row.mutating),
            writes: count(|row| row.mutating),
            autonomous: count(Power::writes_unseen),
            opt_ins: count(|row| row.power_type == PowerType::OptIn),
            others: rows.iter().filter(|row| row.power_type != PowerType::Tool).map(Power::operation).collect(),
            groups: Vec::new(),
        };
        rows.sort_by_key(|row| (!row.writes_unseen(), row.kind.is_some(), !row.mutating));
        let mut groups = IndexMap::new();
        for row in rows.into_iter().chain(downloads) {
            let (heading, operation) = (heading(&row), row.operation());
            let (operations, about) = match row.power_type {
                PowerType::Download => (row.hosts, None),
                PowerType::OptIn => {
                    let about = grant.connector.opt_ins.get(&operation).map(|opt_in| opt_in.description.clone());
                    (vec![operation], about)
                }
                _ => (vec![operation], row.extent()),
            };
            let key = (heading, format!("{:?}", row.limits), about.clone());
            let blank =
                OperationGroup { heading, operations: Vec::new(), collapsed: Vec::new(), limits: row.limits, about };
            groups.entry(key).or_insert(blank).operations.extend(operations);
        }
        for mut group in groups.into_values() {
            let shown = if group.heading == DOWNLOADS_HEADING { 1 } else { MAX_EXPANDED };
            group.collapsed = group.operations.split_off(group.operations.len().min(shown));
            summary.groups.push(group);
        }
        summary
    }

    /// Download hosts stay collapsed: they get no key, and a service may have over a hundred.
    pub fn expand_operations(&mut self) {
        for group in self.groups.iter_mut().filter(|group| group.heading != DOWNLOADS_HEADING) {
            group.operations.append(&mut group.collapsed);
        }
    }
}

const DOWNLOADS_HEADING: &str = "Follow a redirect, without the key, to";

fn heading(row: &Power) -> &'static str {
    match row.power_type {
        PowerType::Download => DOWNLOADS_HEADING,
        PowerType::OptIn => "Use an opt-in",
        _ if !row.mutating => "Read",
        _ => match row.autonomous {
            Autonomy::No => "Write with approval",
            Autonomy::Targets => "Write without approval, within a command's targets",
            Autonomy::Yes => "Write without approval",
        },
    }
}
