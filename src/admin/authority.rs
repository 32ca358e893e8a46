//! Listing each workspace's permissions, now or at a past time, and the history of changes to them.

use std::ops::Bound;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::pagination::{Page, Paging, matches_filter};
use super::{Admin, Result};
use crate::audit::Change;
use crate::model::notation::Moment;
use crate::policy::{AuthoritySnapshot, Power};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuthorityQuery {
    pub workspace: Option<String>,
    pub actor: Option<String>,
    pub connector: Option<String>,
    /// Default: now.
    pub at: Option<Moment>,
}

impl Admin {
    pub async fn authority(&self, query: AuthorityQuery, paging: Paging) -> Result<Page<Power>> {
        let generation = self.registry.current();
        let listed = self.registry.reader.run(move |store| {
            let now = &generation.snapshot.authority.workspaces;
            let (first, skipped) = paging.after.rsplit_once('/').unwrap_or_default();
            let ids: Box<dyn Iterator<Item = String> + '_> = match (&query.workspace, query.at) {
                (Some(id), _) => Box::new(std::iter::once(id.clone())),
                (None, Some(_)) => Box::new(store.recorded_workspaces()?.into_iter()),
                (None, None) => {
                    Box::new(now.range::<str, _>((Bound::Included(first), Bound::Unbounded)).map(|(id, _)| id.clone()))
                }
            };
            let mut rows = Vec::new();
            for id in ids.filter(|id| id.as_str() >= first) {
                let powers = match query.at {
                    Some(Moment(time)) => recorded_authority_at(store, &id, time)?,
                    None => now.get(&id).map(|workspace| workspace.authority_snapshot()),
                };
                let current = now.get(&id).filter(|_| query.at.is_none());
                let of_commands = current
                    .into_iter()
                    .flat_map(|workspace| generation.snapshot.authority.command_rows(workspace))
                    .filter(|row| {
                        row.command.as_ref().is_none_or(|command| !generation.snapshot.is_revoked(&id, command))
                    });
                let own = powers.into_iter().flat_map(|powers| powers.rows(&id));
                let numbered = own.chain(of_commands).zip(1..);
                let wanted =
                    numbered.skip(if id == first { skipped.parse().unwrap_or(0) } else { 0 }).filter(|(row, _)| {
                        matches_filter(&query.actor, row.actor.as_deref())
                            && matches_filter(&query.connector, row.connector.as_deref())
                    });
                rows.extend(wanted.map(|(row, number)| (format!("{id}/{number}"), row)));
                if rows.len() >= paging.fetch_limit() {
                    break;
                }
            }
            Ok(paging.page_from_sorted(rows))
        });
        Ok(listed.await?)
    }

    pub async fn changes(&self, workspace: Option<String>, paging: Paging) -> Result<Page<Change>> {
        let listed = self.registry.reader.run(move |store| {
            let changes: Vec<Change> = store.changes(workspace.as_deref(), &paging.after, paging.fetch_limit())?;
            Ok(paging.page_from_sorted(changes.into_iter().map(|change| (change.id.clone(), change))))
        });
        Ok(listed.await?)
    }
}

pub(super) fn recorded_authority_at(
    store: &crate::store::Store,
    workspace: &str,
    time: Timestamp,
) -> anyhow::Result<Option<AuthoritySnapshot>> {
    Ok(serde_json::from_value(store.authority_at(workspace, time)?.unwrap_or_default()["authority"].take())?)
}
