//! Following, listing and answering the questions about hosts that are not allowed.

use jiff::Timestamp;

use super::pagination::matches_filter;
use super::{Admin, AdminError, Result};
use crate::audit::{Author, Change};
use crate::model::command_rule::{CommandRule, Subject};
use crate::model::host_question::HostQuestion;
use crate::model::text::{quote, shorten};
use crate::store::{Definition, Store};

const MAX_TEXT_BYTES: usize = 2000;

impl Admin {
    /// Says that a person is watching one workspace's approvals, or all. It lapses after five seconds.
    pub async fn renew_follower(&self, workspace: Option<String>) -> Result<()> {
        let renew = move |store: &Store| store.transact(|store| store.renew_follower(workspace.as_deref()));
        Ok(self.registry.db.run(renew).await?)
    }

    /// The open questions, oldest first.
    pub async fn host_questions(&self, workspace: Option<String>) -> Result<Vec<HostQuestion>> {
        let mut open = self.registry.db.run(Store::open_host_questions).await?;
        open.retain(|question| matches_filter(&workspace, Some(&question.key.workspace)));
        Ok(open)
    }

    /// Turns the question into a rule for its command, and returns it. If two people answer, the second gets a conflict.
    pub async fn answer_host_question(
        &self,
        author: &Author,
        id: &str,
        is_allowed: bool,
        reason: Option<String>,
    ) -> Result<HostQuestion> {
        let change = Change::new(author, if is_allowed { "host.allow" } else { "host.deny" }, id);
        let reason = reason.map(|reason| shorten(&reason, MAX_TEXT_BYTES).into());
        let answering = self.registry.change(change, move |store, snapshot, change| {
            let Some(question) = store.close_host_questions(|question| question.id == change.target)?.pop() else {
                let message =
                    format!("the question {} is not open: it was answered, or has ended", quote(&change.target));
                return Err(AdminError::conflict(message, "Nothing was changed."));
            };
            change.target = format!("{} for {}", question.name(), question.key.command);
            change.workspaces.push(question.key.workspace.clone());
            let now = Timestamp::now();
            let rule = CommandRule {
                key: question.key.clone(),
                subject: Subject::Host(question.entry.clone()),
                is_allowed,
                decided_by: shorten(&change.by, MAX_TEXT_BYTES).into(),
                reason,
                expires_at: now.checked_add(snapshot.config.approvals.ttl.0).unwrap_or(now),
            };
            store.delete_expired_command_rules()?;
            Ok((vec![Definition::of_command_rule(&rule)], question))
        });
        answering.await
    }
}
