//! One approval, as the inbox and its own page show it.

use jiff::Timestamp;

use super::approval_outcome::{ApprovalOutcome, decider};
use super::request_context::RequestContext;
use super::test_run;
use crate::admin::obstacles::{self, Obstacle};
use crate::admin::{ApprovalView, Field, FieldKind, Result};
use crate::model::approval::{Approval, ApprovalState};
use crate::store::Store;

/// Longer arguments are shown, and so can be approved, only on the approval's own page.
const MAX_INBOX_ARGUMENT_BYTES: usize = 16 << 10;
/// Arguments this short are set in a line, and not in a table.
const MAX_BRIEF_ARGUMENT_BYTES: usize = 240;

pub(super) struct ApprovalCard {
    pub view: ApprovalView,
    pub connector_name: String,
    pub is_too_long: bool,
    pub is_brief: bool,
    /// The parts of the exact request, each with its heading. Empty unless it was asked for.
    pub exact: Vec<(&'static str, String)>,
    /// Why it could not be sent now, if it were approved.
    pub obstacle: Option<String>,
    pub outcome: Option<ApprovalOutcome>,
    pub decided_by: Option<String>,
}

impl ApprovalCard {
    pub async fn for_inbox(context: &RequestContext, views: Vec<ApprovalView>) -> Result<Vec<Self>> {
        let obstacles = find_obstacles(context, views.iter().map(|view| view.approval.clone()).collect()).await?;
        let card = |(view, obstacle)| Self::new(context, view, obstacle).fit_to_inbox();
        Ok(views.into_iter().zip(obstacles).map(card).collect())
    }

    pub async fn load(context: &RequestContext, id: &str) -> Result<Self> {
        let view = context.admin.approval(id).await?;
        let obstacle = find_obstacles(context, vec![view.approval.clone()]).await?.pop().flatten();
        Ok(Self::new(context, view, obstacle))
    }

    fn new(context: &RequestContext, mut view: ApprovalView, obstacle: Option<String>) -> Self {
        if context.layout.is_by_link() {
            // It is for the operator.
            view.approval.credential = None;
        }
        let generation = context.admin.registry.current();
        let connector = generation.snapshot.authority.connectors.get(&view.approval.connector);
        Self {
            connector_name: connector.map_or(&view.approval.connector, |connector| &connector.name).clone(),
            outcome: ApprovalOutcome::of(&view.approval, &context.layout),
            decided_by: decider(&view.approval, &context.layout).map(String::from),
            is_too_long: false,
            is_brief: false,
            exact: Vec::new(),
            obstacle,
            view,
        }
    }

    fn fit_to_inbox(self) -> Self {
        let (description, shown) = (&self.view.description, self.fields(false));
        let size = |field: &Field| field.name.len() + field.value.len();
        let is_too_long = description.content.iter().map(size).sum::<usize>() > MAX_INBOX_ARGUMENT_BYTES;
        let needs_a_closer_look = self.view.unreadable
            || self.view.push.is_some()
            || !description.warnings.is_empty()
            || !description.left_out.is_empty()
            || !description.why_details.is_empty();
        let is_short = shown.iter().copied().map(size).sum::<usize>() <= MAX_BRIEF_ARGUMENT_BYTES
            && !shown.iter().copied().any(is_wide);
        Self { is_brief: is_short && !is_too_long && !needs_a_closer_look, is_too_long, ..self }
    }

    /// The fields that are shown at once, or those that are folded away.
    pub fn fields(&self, is_folded: bool) -> Vec<&Field> {
        self.view.description.content.iter().filter(|field| is_everyday_header(field) == is_folded).collect()
    }

    pub fn request_line(&self) -> Option<String> {
        let (method, url) = self.view.method.as_ref().zip(self.view.url.as_ref()).filter(|_| !self.is_too_long)?;
        Some(format!("{method} {url}"))
    }

    pub fn is_pending(&self) -> bool {
        self.outcome.is_none()
    }

    /// Whether it is approved, could be sent, and nothing has begun to send it.
    pub fn is_unsent(&self) -> bool {
        self.view.approval.is(ApprovalState::Approved, Timestamp::now())
            && self.view.approval.run.is_none()
            && !self.view.unreadable
            && self.obstacle.is_none()
    }

    /// No guest will retry a test run, so approving one must also send it.
    pub fn is_test_run(&self) -> bool {
        self.view.approval.session.as_deref() == Some(test_run::TEST_RUN_SESSION)
    }

    pub fn prefers_sending(&self) -> bool {
        self.view.can_run && (self.is_test_run() || !self.view.guest_waiting)
    }

    pub fn command_offer(&self) -> Option<&str> {
        self.view.description.for_command.as_deref().filter(|_| !self.is_test_run())
    }

    /// Changes when the ways to approve it do.
    pub fn answers_key(&self) -> String {
        format!("{} {} {}", self.view.unreadable, self.obstacle.is_some(), self.command_offer().is_some())
    }

    /// Changes when what has come of it does.
    pub fn outcome_key(&self) -> String {
        let Some(outcome) = &self.outcome else { return "pending".into() };
        let ApprovalView { approval, response, guest_waiting, .. } = &self.view;
        let call = approval.result.as_ref().map_or("", |result| result.call.as_str());
        format!("{} {call} {} {} {guest_waiting}", outcome.label, response.is_some(), self.is_unsent())
    }
}

/// For each approval, a clause on why it could not be sent now.
async fn find_obstacles(context: &RequestContext, approvals: Vec<Approval>) -> Result<Vec<Option<String>>> {
    let (gateway, is_by_link) = (context.console.gateway.clone(), context.layout.is_by_link());
    let in_words = move |obstacle: Obstacle| match obstacle {
        Obstacle::RunEnded => "the run that asked has ended".to_string(),
        // The reason can name the operator's files and services.
        Obstacle::Account(Some(reason)) if !is_by_link => format!("its account does not work ({reason})"),
        Obstacle::Account(_) => "its account does not work".to_string(),
    };
    let find = move |store: &Store| {
        let found = approvals.iter().map(|approval| obstacles::find(&gateway, store, approval));
        found.map(|found| found.map(|obstacle| obstacle.map(in_words))).collect::<anyhow::Result<Vec<_>>>()
    };
    Ok(context.admin.registry.reader.run(find).await?)
}

/// Shown so that the string `7` can be told from the number.
pub(super) fn kind_label(field: &Field) -> &'static str {
    match field.kind {
        FieldKind::Text if field.value.is_empty() && field.note.is_none() => "empty text",
        FieldKind::Text => "text",
        FieldKind::Number => "number",
        FieldKind::Json => "JSON",
        FieldKind::Header => "header",
        FieldKind::Diff => "",
    }
}

/// Any other header could change what the request does, so it stays in sight.
fn is_everyday_header(Field { name, kind, .. }: &Field) -> bool {
    *kind == FieldKind::Header
        && (["accept", "content-type", "idempotency-key"].contains(&name.as_str())
            || ["user-agent", "-version", "-telemetry"].iter().any(|end| name.ends_with(end)))
}

pub(super) fn is_wide(field: &Field) -> bool {
    field.value.contains('\n')
}

/// Each line, with its CSS class.
pub(super) fn diff_lines(field: &Field) -> impl Iterator<Item = (&'static str, &str)> {
    field.value.split_inclusive('\n').map(|line| match line.bytes().next() {
        Some(b'+') => ("added", line),
        Some(b'-') => ("removed", line),
        _ => ("", line),
    })
}
