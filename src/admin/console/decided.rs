//! The inbox's approvals that no longer wait: "Decided lately", and the outcomes for the cards that an open page still has.

use jiff::Timestamp;

use super::approval_outcome::{ApprovalOutcome, decider};
use super::request_context::RequestContext;
use crate::admin::Result;
use crate::admin::description::title_of;
use crate::model::approval::Approval;
use crate::model::phrase::Phrase;
use crate::store::Store;

const ROWS_PER_PAGE: usize = 20;
const MAX_CARDS_UPDATED: usize = 100;

pub(super) struct Decided {
    pub rows: Vec<DecidedRow>,
    /// The address of the next page.
    pub older: Option<String>,
    pub is_first_page: bool,
    pub outcomes: Vec<ApprovalOutcome>,
}

pub(super) struct DecidedRow {
    pub approval: Approval,
    pub title: Phrase,
    pub outcome: ApprovalOutcome,
    pub by: Option<String>,
    pub time: Timestamp,
}

impl Decided {
    /// `before` in the query is the id at which the last page ended, and each `shown` is the id of a card.
    pub async fn load(context: &RequestContext) -> Result<Self> {
        let (layout, master) = (context.layout.clone(), context.admin.registry.master.clone());
        let (workspace, before) = (context.link_workspace.clone(), context.fields.non_empty("before"));
        let shown = Vec::from_iter(context.fields.all("shown").iter().take(MAX_CARDS_UPDATED).cloned());
        let load = move |store: &Store| {
            let only = workspace.as_ref().map(|workspace| workspace.id.as_str());
            // A `run` with other files may have a link's workspace id for another actor.
            let is_own = |approval: &Approval| workspace.as_ref().is_none_or(|own| own.spec.actor == approval.actor);
            let mut approvals = store.decided_approvals(only, before.as_deref(), ROWS_PER_PAGE + 1, is_own)?;
            let has_older = approvals.len() > ROWS_PER_PAGE;
            approvals.truncate(ROWS_PER_PAGE);
            let older = approvals.last().filter(|_| has_older).map(|last| {
                format!("{}{}before={}", layout.approvals_url(""), if layout.is_by_link() { '&' } else { '?' }, last.id)
            });
            let (mut rows, mut outcomes) = (Vec::new(), Vec::new());
            for approval in approvals {
                let Some(outcome) = ApprovalOutcome::of(&approval, &layout) else { continue };
                rows.push(DecidedRow {
                    title: title_of(&approval, store.receipt(&master, &approval.id)?.title),
                    by: decider(&approval, &layout).map(String::from),
                    time: approval.decided_at.unwrap_or(approval.expires_at.min(Timestamp::now())),
                    outcome,
                    approval,
                });
            }
            for id in &shown {
                let found = only.map_or_else(|| store.approval(id), |only| store.approval_in(only, id))?;
                outcomes.extend(found.filter(is_own).and_then(|approval| ApprovalOutcome::of(&approval, &layout)));
            }
            Ok(Self { rows, older, is_first_page: before.is_none(), outcomes })
        };
        Ok(context.admin.registry.reader.run(move |store| store.snapshot(load)).await?)
    }
}
