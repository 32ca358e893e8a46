//! The gateway's own suggestions: from the goal, from refused calls, and for tools that have gone unused.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::Plan;
use super::goal_matching::{GoalMatch, KeywordIndex};
use crate::admin::authority::recorded_authority_at;
use crate::admin::pagination::matches_filter;
use crate::admin::{Admin, Result};
use crate::catalog::Snapshot;
use crate::model::new_id;
use crate::model::suggestion::{Suggestion, SuggestionSource, SuggestionState};
use crate::model::workspace::Mode;
use crate::policy::{Grant, Workspace};
use crate::store::{Store, ToolTally};

/// Refusals within this many days produce a suggestion, and so does a tool that has been unused for this long.
const LOOKBACK_DAYS: i64 = 30;
/// A guest can call every tool in the catalogue, and must not flood the reviewer with suggestions.
const MAX_FROM_REFUSALS: usize = 10;
const WORKSPACES_PER_BATCH: usize = 100;

struct Deriver<'a> {
    store: &'a Store,
    snapshot: &'a Snapshot,
    catalogue: KeywordIndex<'a>,
    cutoff: Timestamp,
    /// Whether every call has been counted. If not, a tool may only appear to be unused.
    counted: bool,
}

impl Admin {
    /// Updates the derived suggestions of one workspace, or of all.
    pub(super) async fn derive_suggestions(&self, only: Option<String>) -> Result<()> {
        let (counted, generation) = (self.catch_up_tallies().await? == 0, self.registry.current());
        let deriving = self.registry.reader.run(move |store| {
            let authority = &generation.snapshot.authority;
            let cutoff = Timestamp::now().checked_sub(SignedDuration::from_hours(24 * LOOKBACK_DAYS))?;
            let catalogue = KeywordIndex::new(authority.connectors.values());
            let deriver = Deriver { store, snapshot: &generation.snapshot, catalogue, cutoff, counted };
            let workspaces: Vec<_> =
                authority.workspaces.values().filter(|each| matches_filter(&only, Some(&each.id))).collect();
            for some in workspaces.chunks(WORKSPACES_PER_BATCH) {
                let (mut fresh, mut stale) = (Vec::new(), Vec::new());
                some.iter().try_for_each(|workspace| deriver.diff_suggestions(workspace, &mut fresh, &mut stale))?;
                if !fresh.is_empty() || !stale.is_empty() {
                    // Lists are ordered by id, and ids created in the same millisecond are unordered, so sort them.
                    let mut ids: Vec<_> = fresh.iter().map(|_| new_id("sug")).collect();
                    ids.sort();
                    store.transact(|store| {
                        stale.iter().try_for_each(|old| store.withdraw_suggestion(&old.id))?;
                        for (new, id) in fresh.into_iter().zip(ids) {
                            if store.is_current_incarnation(
                                &new.workspace,
                                &authority.workspaces[&new.workspace].incarnation,
                            )? {
                                store.save_suggestion(&Suggestion { id, ..new })?;
                            }
                        }
                        anyhow::Ok(())
                    })?;
                }
            }
            Ok(())
        });
        Ok(deriving.await?)
    }
}

impl Deriver<'_> {
    /// Adds what should now be suggested to `fresh`, and what no longer should to `stale`.
    fn diff_suggestions(
        &self,
        workspace: &Workspace,
        fresh: &mut Vec<Suggestion>,
        stale: &mut Vec<Suggestion>,
    ) -> anyhow::Result<()> {
        let own =
            self.store.suggestions_for(&workspace.id)?.into_iter().filter(|one| one.source != SuggestionSource::Api);
        let (open, decided): (Vec<_>, Vec<_>) = own.partition(|one| one.state == SuggestionState::Open);
        let tallies = self.store.tool_tallies(&workspace.id)?;
        let mut wanted =
            [self.for_goal(workspace), self.for_refusals(workspace, &tallies), self.for_unused(workspace, &tallies)?]
                .concat();
        // Do not suggest a tool again once its suggestion has been accepted or dismissed.
        let key = |one: &Suggestion, tool: &String| {
            (one.source, one.connector.clone(), one.grant_name().to_string(), tool.clone())
        };
        let already_decided: HashSet<_> =
            decided.iter().flat_map(|one| one.tools.iter().map(move |tool| key(one, tool))).collect();
        let mut refusals = 0;
        wanted.retain_mut(|one| {
            let is_refusal = one.source == SuggestionSource::Refusal;
            one.tools = one.tools.iter().filter(|tool| !already_decided.contains(&key(one, tool))).cloned().collect();
            if one.tools.is_empty() || is_refusal && refusals == MAX_FROM_REFUSALS {
                return false;
            }
            // Offer only what accepting would do.
            one.tools = Plan::of(self.snapshot, workspace, one).map(|plan| plan.tools).unwrap_or_default();
            refusals += usize::from(is_refusal && !one.tools.is_empty());
            !one.tools.is_empty()
        });
        let is_among = |one: &Suggestion, others: &[Suggestion]| {
            others.iter().any(|other| {
                (&one.connector, &one.grant, &one.tools, &one.reason)
                    == (&other.connector, &other.grant, &other.tools, &other.reason)
            })
        };
        stale.extend(open.iter().filter(|one| !is_among(one, &wanted)).cloned());
        fresh.extend(wanted.into_iter().filter(|one| !is_among(one, &open)));
        Ok(())
    }

    /// Suggests reads first, and writes separately, so that they can be decided separately.
    fn for_goal(&self, workspace: &Workspace) -> Vec<Suggestion> {
        let (mut reading, mut writing) = (Vec::new(), Vec::new());
        for GoalMatch { connector, words, reads, writes } in
            self.catalogue.matches(workspace.spec.goal.as_deref().unwrap_or_default())
        {
            let because = format!("The goal mentions “{}”.", words.join("”, “"));
            let grants = || workspace.grants.values().filter(|grant| grant.connector.id == connector.id);
            for (tools, list, reason) in [
                (reads, &mut reading, format!("{because} These only read, so they are the place to start.")),
                (
                    writes,
                    &mut writing,
                    format!("{because} These change data, so grant them only if reading is not enough."),
                ),
            ] {
                let lacking = tools
                    .iter()
                    .map(|tool| tool.name.clone())
                    .filter(|name| grants().all(|grant| grant.terms(name).is_none()));
                list.push(new_suggestion(
                    SuggestionSource::Goal,
                    workspace,
                    &connector.id,
                    None,
                    lacking.collect(),
                    reason,
                ));
            }
        }
        reading.into_iter().chain(writing).collect()
    }

    fn for_refusals(&self, workspace: &Workspace, tallies: &[ToolTally]) -> Vec<Suggestion> {
        let suggest = |tally: &ToolTally| {
            let grant = workspace.grants.get(&tally.grant);
            let unattached = || {
                self.snapshot
                    .authority
                    .connectors
                    .get(&tally.grant)
                    .filter(|connector| !connector.takes_hosts_from_grant())
            };
            let connector = grant.map(|grant| &grant.connector).or_else(unattached)?;
            let tool = connector.tools.get(&tally.tool)?;
            // A token can be narrower than its grant, and then there is nothing to grant.
            let covers = |other: &&Arc<Grant>| {
                other.connector.id == connector.id && grant.is_none_or(|grant| grant.id() == other.id())
            };
            let is_granted = workspace.grants.values().filter(covers).any(|grant| grant.terms(&tool.name).is_some());
            let reason = "The agent called this and was refused. That it asked does not mean that it should have it.";
            // The agent calls a grant by its name, so widening another grant of the connector would not help it.
            let grant = Some(tally.grant.as_str());
            let suggestion = new_suggestion(
                SuggestionSource::Refusal,
                workspace,
                &connector.id,
                grant,
                vec![tool.name.clone()],
                reason.into(),
            );
            (!is_granted).then_some((tool.kind.is_mutating(), suggestion))
        };
        let since = workspace.incarnation.began.map_or(self.cutoff, |began| began.max(self.cutoff));
        let mut found: Vec<_> = tallies.iter().filter(|tally| tally.refused > since).filter_map(suggest).collect();
        found.sort_by_key(|(mutating, _)| *mutating);
        found.into_iter().map(|(_, suggestion)| suggestion).collect()
    }

    /// Suggests removing unused tools, but only those that were usable both at the cutoff and now.
    fn for_unused(&self, workspace: &Workspace, tallies: &[ToolTally]) -> anyhow::Result<Vec<Suggestion>> {
        let is_old_enough = workspace.incarnation.began.is_none_or(|began| began <= self.cutoff);
        let then =
            recorded_authority_at(self.store, &workspace.id, self.cutoff)?.filter(|_| self.counted && is_old_enough);
        let used: HashSet<_> =
            tallies.iter().filter(|tally| tally.used > self.cutoff).map(|tally| (&tally.grant, &tally.tool)).collect();
        let suggestions = then.iter().flat_map(|then| &then.grants).filter(|old| old.active).filter_map(|old| {
            let grant = workspace
                .grants
                .get(&old.grant)
                .filter(|now| now.is_active(Mode::Live) && now.connector.id == old.connector)?;
            let names = old.tools.iter().map(|tool| &tool.tool);
            let unused = names.filter(|tool| grant.terms(tool).is_some() && !used.contains(&(&old.grant, *tool)));
            let reason = format!("Granted, and not called in the last {LOOKBACK_DAYS} days.");
            Some(new_suggestion(
                SuggestionSource::Unused,
                workspace,
                &old.connector,
                Some(&old.grant),
                unused.cloned().collect(),
                reason,
            ))
        });
        Ok(suggestions.collect())
    }
}

/// Builds a suggestion without an id; it gets one when it is saved.
fn new_suggestion(
    source: SuggestionSource,
    workspace: &Workspace,
    connector: &str,
    grant: Option<&str>,
    tools: Vec<String>,
    reason: String,
) -> Suggestion {
    Suggestion {
        id: String::new(),
        state: SuggestionState::Open,
        source,
        workspace: workspace.id.clone(),
        connector: connector.into(),
        grant: grant.map(String::from),
        tools,
        reason,
        suggested_by: "keyhatch".into(),
        created_at: Timestamp::now(),
        decided_by: None,
    }
}
